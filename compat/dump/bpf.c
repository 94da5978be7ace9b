/* The header features that list BPF programs, which are named through their BTF type data. */
#include "parts.h"
#include "perfdata/read/bpf_programs.h"

#include <linux/btf.h>

static struct bytes find_types(const struct catalog *catalog, uint32_t wanted)
{
	struct bytes list = catalog_feature(catalog, PERFDATA_BPF_TYPES);

	for (uint32_t left = bytes_u32(&list); wanted && left && !list.failed; left--) {
		uint32_t id = bytes_u32(&list);
		struct bytes types = bytes_part(&list, bytes_u32(&list));

		if (id == wanted)
			return types;
	}
	return (struct bytes){ 0 };
}

/* How many bytes follow a type's three common words. */
static uint64_t extra_size(uint32_t info)
{
	static const struct {
		uint8_t once, per_member;
	} sizes[32] = {
		[BTF_KIND_INT] = { 4, 0 },	[BTF_KIND_ARRAY] = { 12, 0 },
		[BTF_KIND_STRUCT] = { 0, 12 },	[BTF_KIND_UNION] = { 0, 12 },
		[BTF_KIND_ENUM] = { 0, 8 },	[BTF_KIND_FUNC_PROTO] = { 0, 8 },
		[BTF_KIND_VAR] = { 4, 0 },	[BTF_KIND_DATASEC] = { 0, 12 },
		[BTF_KIND_DECL_TAG] = { 4, 0 }, [BTF_KIND_ENUM64] = { 0, 12 },
	};

	return sizes[BTF_INFO_KIND(info)].once +
	       (uint64_t)sizes[BTF_INFO_KIND(info)].per_member * BTF_INFO_VLEN(info);
}

static const char *type_name(struct bytes types, uint32_t id)
{
	struct bytes header = bytes_skip(types, offsetof(struct btf_header, hdr_len));
	struct bytes body = bytes_skip(types, bytes_u32(&header));
	struct bytes list = bytes_skip(body, bytes_u32(&header));

	bytes_u32(&header);

	struct bytes strings = bytes_skip(body, bytes_u32(&header));

	for (; id > 1 && !list.failed; id--) {
		bytes_u32(&list);
		bytes_take(&list, sizeof(uint32_t) + extra_size(bytes_u32(&list)));
	}
	strings = bytes_skip(strings, bytes_u32(&list));
	return bytes_terminated_string(&strings);
}

static void print_function(struct auxflow_text *out, const struct stored_bpf_program *program,
			   struct bytes types, uint64_t index)
{
	const struct bpf_prog_info *info = &program->info;
	struct bytes tag = bytes_skip(program->data, info->prog_tags + index * BPF_TAG_SIZE);
	struct bytes address =
		bytes_skip(program->data, info->jited_ksyms + index * sizeof(uint64_t));
	struct bytes size =
		bytes_skip(program->data, info->jited_func_lens + index * sizeof(uint32_t));
	struct bytes type =
		bytes_skip(program->data, info->func_info + index * info->func_info_rec_size +
						  offsetof(struct bpf_func_info, type_id));

	auxflow_text_printf(out, "bpf_prog_%016" PRIx64, __builtin_bswap64(bytes_u64(&tag)));
	if (types.at)
		auxflow_text_printf(out, "_%s", type_name(types, bytes_u32(&type)));
	else if (info->nr_jited_ksyms > 1)
		auxflow_text_string(out, "_F");
	else if (info->name[0])
		auxflow_text_printf(out, "_%.*s", (int)sizeof(info->name), info->name);
	auxflow_text_printf(out, " addr 0x%" PRIx64 " size %u\n", bytes_u64(&address),
			    bytes_u32(&size));
}

static void print_program(struct auxflow_text *out, const struct stored_bpf_program *program,
			  struct bytes types)
{
	uint32_t count = program->info.nr_jited_ksyms;

	if (count != program->info.nr_prog_tags || count != program->info.nr_jited_func_lens ||
	    count > program->data.left / sizeof(uint64_t))
		return;
	auxflow_text_printf(out, "# bpf_prog_info %u:%s", program->info.id,
			    count == 1 ? " " : "\n");
	for (uint32_t i = 0; i < count; i++) {
		if (count > 1)
			auxflow_text_printf(out, "# \tsub_prog %u: ", i);
		print_function(out, program, types, i);
	}
}

static void note_if_empty(const struct feature_dump *dump, const char *label)
{
	struct bytes list = dump->content;

	if (dump->dialect->notes_empty_bpf && (list.swapped || !bytes_u32(&list)))
		auxflow_text_printf(dump->out, "# %s empty\n", label);
}

void dump_bpf_programs(struct feature_dump *dump)
{
	struct bytes *list = &dump->content;

	note_if_empty(dump, "bpf_prog_info");
	/* As in perf, they are not read in the other byte order. */
	for (uint32_t left = list->swapped ? 0 : bytes_u32(list); left; left--) {
		struct stored_bpf_program program;

		if (!bpf_take_program(list, &program))
			return;
		print_program(dump->out, &program, find_types(dump->catalog, program.info.btf_id));
	}
}

void dump_bpf_types(struct feature_dump *dump)
{
	struct bytes *list = &dump->content;

	note_if_empty(dump, "btf info");
	for (uint32_t left = list->swapped ? 0 : bytes_u32(list); left; left--) {
		uint32_t id = bytes_u32(list);

		if (!bytes_take(list, bytes_u32(list)))
			return;
		auxflow_text_printf(dump->out, "# btf info of id %u\n", id);
	}
}
