/* Sets the machine up, and does what perf record would. */
#include "changing/machine.h"

#define FIRST_PID 1000
#define ROUNDS_PER_COPY 8
#define FEWEST_FUNCTIONS 16

static void open_recording(struct computer *computer, const struct tracer_options *options)
{
	const struct changing_settings *settings = &computer->settings;
	struct perf_event_attr attr = {
		.type = DATAFILE_PT_PMU,
		.config = tracer_config(options),
		.sample_period = 1,
		.sample_type = PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME |
			       PERF_SAMPLE_CPU | PERF_SAMPLE_IDENTIFIER,
		.sample_id_all = 1,
		.exclude_kernel = !settings->kernel,
		.context_switch = 1,
		.text_poke = settings->kernel,
	};

	datafile_describe_host(&computer->file, settings->cpus);
	datafile_add_event(&computer->file, settings->kernel ? "intel_pt//" : "intel_pt//u", &attr,
			   1, 1);
	datafile_time_conversion(&computer->file);
	datafile_pt_info(&computer->file,
			 &(struct datafile_pt_info){ .per_cpu = true, .switch_mode = 3 });
}

static void *allocate(struct computer *computer, size_t count, size_t size)
{
	return must_have(auxflow_arena_alloc(&computer->arena, count * size));
}

static void start(struct computer *computer)
{
	const struct changing_settings *settings = &computer->settings;
	struct tracer_options options = TRACER_DEFAULTS;

	options.cyc = settings->cyc;
	options.psb_period = settings->psb_period;
	options.deferred_tips = settings->seed % 2;
	open_recording(computer, &options);
	computer->place_count = 6 * settings->functions;
	computer->kernel.places = allocate(computer, computer->place_count, sizeof(uint8_t *));
	computer->guest.places = allocate(computer, computer->place_count, sizeof(uint8_t *));
	computer->processes = allocate(computer, settings->processes, sizeof(struct layout));
	computer->processors = allocate(computer, settings->cpus, sizeof(struct processor));
	for (uint32_t i = 0; i < settings->processes; i++)
		computer->processes[i].places =
			allocate(computer, computer->place_count, sizeof(uint8_t *));
	for (uint32_t i = 0; i < settings->cpus; i++) {
		struct processor *cpu = &computer->processors[i];

		cpu->number = (int32_t)i;
		tracer_init(&cpu->tracer, &options, computer->tsc);
		cpu->tracer.context.has_pip = settings->kernel;
		tracer_psb(&cpu->tracer, 0);
	}
	if (settings->kernel)
		kernel_start(computer);
	processes_start(computer);
}

static void copy_traces(struct computer *computer)
{
	for (uint32_t i = 0; i < computer->settings.cpus; i++) {
		struct processor *cpu = &computer->processors[i];
		struct auxflow_text *bytes = &cpu->tracer.bytes;

		cpu->aux_offset += datafile_aux(
			&computer->file,
			&(struct auxflow_aux_data){ .bytes = (const uint8_t *)bytes->data,
						    .size = bytes->length,
						    .offset = cpu->aux_offset,
						    .reference = computer->tsc,
						    .queue = i,
						    .cpu = cpu->number,
						    .tid = -1 });
		bytes->length = 0;
	}
	datafile_finish_round(&computer->file);
}

static void finish(struct computer *computer)
{
	char path[4096];

	snprintf(path, sizeof(path), "%s/args", computer->folder);

	FILE *args = create_file(path);

	fprintf(args, "--symfs=.%s%s\n", computer->settings.kernel ? " --vmlinux=vmlinux" : "",
		computer->settings.guest ? " --guestvmlinux=guest/vmlinux" : "");
	close_file(args);
	snprintf(path, sizeof(path), "%s/perf.data", computer->folder);
	datafile_save(&computer->file, path, DATAFILE_FILE);
	datafile_free(&computer->file);
	for (uint32_t i = 0; i < computer->settings.cpus; i++)
		tracer_free(&computer->processors[i].tracer);
	for (size_t i = 0; i < computer->image_count; i++)
		image_free(computer->images[i]);
	free((void *)computer->images);
	auxflow_arena_free(&computer->arena);
}

static void check_settings(const struct changing_settings *settings)
{
	if (!settings->cpus || settings->processes < settings->cpus)
		errx(EXIT_FAILURE, "there must be a CPU, and a process for each");
	if (settings->functions < FEWEST_FUNCTIONS)
		errx(EXIT_FAILURE, "there must be %d functions or more", FEWEST_FUNCTIONS);
	if (!settings->kernel &&
	    (settings->guest || settings->changes & (CHANGE(POKE) | CHANGE(KSYMBOL))))
		errx(EXIT_FAILURE, "a guest, pokes and trampolines need the kernel to be traced");
}

uint64_t changing_write(const struct changing_settings *settings, const char *folder)
{
	struct computer computer = { .settings = *settings,
				     .folder = folder,
				     .random = (uint64_t)settings->seed << 32,
				     .tsc = TRACER_FIRST_TSC,
				     .next_change = settings->period,
				     .last_pid = FIRST_PID };

	check_settings(settings);
	start(&computer);
	while (computer.branches < settings->branches) {
		int rounds = 0;

		while (rounds++ < ROUNDS_PER_COPY && computer.branches < settings->branches)
			run_round(&computer);
		copy_traces(&computer);
	}
	finish(&computer);
	return computer.branches;
}
