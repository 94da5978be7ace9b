# Installing the servers would start them, and configure them for this machine. So they are only
# unpacked, unless they are installed already.
CLUSTER := $(BUILD)/cluster

$(CLUSTER)/packages:
	@tests/cluster/unpack $@ slurmctld slurmd slurm-client munge openssh-server openssh-client iproute2

.PHONY: check-cluster
check-cluster: $(CLUSTER)/packages
	@$(PACKAGES) install build record check
	@$(MAKE) -s $(PARALLEL) all $(RECORDINGS)/calls/perf.data $(PROGRAMS)/threads \
		$(PROGRAMS)/exceptions
	@tests/cluster/check $(BUILD) $< Documentation/shards.md
