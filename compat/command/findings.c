#include "command/findings.h"

#include <private/host.h>
#include <private/image.h>
#include <private/machines.h>
#include <stdlib.h>

/* In the order in which they are shown: first those that can be fixed without a new recording. */
enum problem_kind {
	MISSING_FILE,
	MISSING_VDSO,
	MISSING_KERNEL,
	STALE_FILE,
	AMBIGUOUS_FILE,
	UNREADABLE_FILE,
	STALE_DEBUG_FILE,
	UNREADABLE_DEBUG_FILE,
	SHORT_FILE,
	PATCHED_KERNEL,
	LATE_KERNEL_CODE,
	NO_GUEST,
	ANONYMOUS_CODE,
	GENERATED_CODE,
	KERNEL_PAGE,
	NO_MAP,
	NO_THREAD,
	MISMATCH,
	LOOP,
	BAD_PACKET,
	BROKEN_PTWRITE,
	OVERFLOW,
	LOST,
	STORED,
};

static const struct problem problems[] = {
	[MISSING_FILE] = { "missing-file", "A file is missing",
			   "run \"auxflow pack\" where the recording was made, or copy the files "
			   "below a folder and give it to --symfs, or set DEBUGINFOD_URLS" },
	[MISSING_VDSO] = { "missing-vdso", "The vDSO is missing",
			   "run \"auxflow pack\" on the machine that recorded, before it starts "
			   "another kernel" },
	[MISSING_KERNEL] = { "missing-kernel", "A kernel's code is missing",
			     "record with \"perf record --kcore\", or give --vmlinux, or "
			     "--kallsyms "
			     "with a kcore beside it; a guest needs the --guest options" },
	[STALE_FILE] = { "stale-file",
			 "A file is stale: it is from another build, and was not used",
			 "put the recorded build below --symfs, or add it to the cache with "
			 "\"perf buildid-cache -a FILE\"" },
	[AMBIGUOUS_FILE] = { "ambiguous-file",
			     "Several builds ran under one path, and the recording does not say "
			     "which ran where",
			     "record with \"perf record --buildid-mmap\"" },
	[UNREADABLE_FILE] = { "unreadable-file", "A file cannot be read",
			      "run as a user who may read it and its folders, or put a readable "
			      "copy below --symfs" },
	[STALE_DEBUG_FILE] = { "stale-debug-file",
			       "A debug file is stale: it is from another build, so names or lines "
			       "are lacking",
			       "put the debug file of the recorded build in its place", true },
	[UNREADABLE_DEBUG_FILE] = { "unreadable-debug-file",
				    "A file with names or lines cannot be read",
				    "run as a user who may read it, or put a sound copy in its "
				    "place",
				    true },
	[SHORT_FILE] = { "short-file", "A file ends before the code that ran",
			 "copy the whole file again" },
	[PATCHED_KERNEL] = { "patched-kernel", "The trace does not match the kernel's file",
			     "a running kernel patches itself: record with \"perf record "
			     "--kcore\"" },
	[LATE_KERNEL_CODE] = { "late-kernel-code",
			       "Kernel code ran that is newer than the kcore or the list of "
			       "modules",
			       "load modules, BPF programs and seccomp filters before \"perf "
			       "record --kcore\" starts, since it copies the kernel's code only "
			       "then" },
	[NO_GUEST] = { "unknown-guest", "A guest ran whose code is unknown",
		       "give --guestmount, --guestkallsyms or --guest-code, or add its sideband "
		       "with \"auxflow inject --guest-data\"" },
	[ANONYMOUS_CODE] = { "anonymous-code", "Code ran in memory that no file holds",
			     "have the JIT compiler write a jitdump, record with \"-k 1\", and run "
			     "\"perf inject --jit\"" },
	[GENERATED_CODE] = { "generated-code", "Code that the kernel generated was not recorded",
			     "record as root with \"perf record --kcore\"" },
	[KERNEL_PAGE] = { "kernel-page",
			  "Code ran in a page that the kernel supplies, of which there is no file",
			  "none for [vsyscall]; for [uprobes], record without uprobes on the "
			  "program" },
	[NO_MAP] = { "no-map", "Nothing is known to be mapped at an address",
		     "if records were lost, record with more pages in \"-m PAGES\"" },
	[NO_THREAD] = { "no-thread", "No record says which thread was running",
			"record with --switch-events, or with --per-thread" },
	[MISMATCH] = { "mismatch", "The trace does not match the code",
		       "this is usual just after other errors; otherwise the code changed while it "
		       "ran, or the file did since" },
	[LOOP] = { "loop", "Code loops for ever without a conditional branch",
		   "if the loop does end, raise intel-pt.max-loops in perf config" },
	[BAD_PACKET] = { "bad-packet", "The trace holds bytes that are no packet",
			 "the recording is damaged; copy or record it again" },
	[BROKEN_PTWRITE] = { "broken-ptwrite", "An emulated ptwrite is cut short",
			     "record with a larger AUX buffer, as in \"-m,64M\"" },
	[OVERFLOW] = { "overflow", "The processor made trace faster than it could store it",
		       "record less of it: drop cyc and noretcomp, raise cyc_thresh or mtc_period, "
		       "or use --filter" },
	[LOST] = { "lost-data", "The AUX buffer was full, so trace was lost",
		   "record with a larger one, as in \"-m,64M\", or take snapshots with -S" },
	[STORED] = { "stored-error", "The recording holds errors from an earlier decoding",
		     "run \"auxflow doctor\" on the recording that it was made from" },
};

static enum problem_kind without_file(struct auxflow_image *image)
{
	static const enum problem_kind kinds[] = {
		[AUXFLOW_IMAGE_PROGRAM] = MISSING_FILE,
		[AUXFLOW_IMAGE_VDSO] = MISSING_VDSO,
		[AUXFLOW_IMAGE_ANONYMOUS] = ANONYMOUS_CODE,
		[AUXFLOW_IMAGE_KERNEL] = MISSING_KERNEL,
		[AUXFLOW_IMAGE_MODULE] = MISSING_FILE,
		[AUXFLOW_IMAGE_GENERATED] = GENERATED_CODE,
	};

	enum auxflow_image_state state = auxflow_image_files(image).state;

	if (state == AUXFLOW_IMAGE_WRONG_BUILD_ID)
		return STALE_FILE;
	if (state == AUXFLOW_IMAGE_AMBIGUOUS)
		return AMBIGUOUS_FILE;
	if (state == AUXFLOW_IMAGE_UNREADABLE)
		return UNREADABLE_FILE;
	return is_kernel_page(image) ? KERNEL_PAGE : kinds[auxflow_image_kind(image)];
}

/* No record announces a module or a seccomp filter, so none can have been lost. */
static bool is_unmapped_kernel_code(const struct auxflow_error_count *errors)
{
	return errors->cause == AUXFLOW_CAUSE_NO_MAP && (int64_t)errors->first_ip < 0;
}

static bool has_kernel_code(struct auxflow_images *images)
{
	for (struct auxflow_image *image = NULL; (image = auxflow_images_next(images, image));)
		if (auxflow_image_kind(image) == AUXFLOW_IMAGE_KERNEL &&
		    auxflow_image_files(image).code_path)
			return true;
	return false;
}

static bool needs_kernel_code(struct auxflow_session *session)
{
	const struct auxflow_error_count *errors;

	for (size_t i = 0; (errors = auxflow_session_error_count(session, i)); i++)
		if (is_unmapped_kernel_code(errors))
			return true;
	return false;
}

static enum problem_kind diagnose(const struct auxflow_error_count *errors, bool kernel_has_code)
{
	static const enum problem_kind kinds[] = {
		[AUXFLOW_CAUSE_NO_FILE] = MISSING_FILE,
		[AUXFLOW_CAUSE_SHORT_FILE] = SHORT_FILE,
		[AUXFLOW_CAUSE_NOT_AN_INSTRUCTION] = MISMATCH,
		[AUXFLOW_CAUSE_MISMATCH] = MISMATCH,
		[AUXFLOW_CAUSE_LOOP] = LOOP,
		[AUXFLOW_CAUSE_NO_MAP] = NO_MAP,
		[AUXFLOW_CAUSE_NO_THREAD] = NO_THREAD,
		[AUXFLOW_CAUSE_NO_GUEST] = NO_GUEST,
		[AUXFLOW_CAUSE_BAD_PACKET] = BAD_PACKET,
		[AUXFLOW_CAUSE_OVERFLOW] = OVERFLOW,
		[AUXFLOW_CAUSE_LOST] = LOST,
		[AUXFLOW_CAUSE_BROKEN_PTWRITE] = BROKEN_PTWRITE,
		[AUXFLOW_CAUSE_STORED] = STORED,
	};
	struct auxflow_image *image = errors->image;
	enum problem_kind kind = kinds[errors->cause];

	if (is_unmapped_kernel_code(errors))
		return kernel_has_code ? LATE_KERNEL_CODE : MISSING_KERNEL;
	if (!image)
		return kind;
	if (kind == MISSING_FILE ||
	    (kind == SHORT_FILE && auxflow_image_files(image).state != AUXFLOW_IMAGE_FOUND))
		return without_file(image);
	if (kind == MISMATCH && auxflow_image_is_kernel(image) && !auxflow_image_is_kcore(image))
		return PATCHED_KERNEL;
	return kind;
}

static int add(struct findings *findings, struct finding finding)
{
	if (auxflow_grow(&findings->items, &findings->capacity, findings->count + 1,
			 sizeof(finding)))
		return -1;
	findings->items[findings->count++] = finding;
	findings->errors += finding.count;
	findings->skipped += finding.skipped;
	return 0;
}

static int add_without_errors(struct findings *findings, enum problem_kind kind,
			      struct auxflow_image *image)
{
	return add(findings, (struct finding){ &problems[kind], .image = image });
}

/* Where kallsyms has given the names, only the trace can miss a kernel's other files. */
static bool is_missed(struct auxflow_image *image, const struct auxflow_rejected_file *file)
{
	struct auxflow_image_files files = auxflow_image_files(image);

	if (files.state != AUXFLOW_IMAGE_WRONG_BUILD_ID && files.state != AUXFLOW_IMAGE_UNREADABLE)
		return false;
	return file->is_named || auxflow_image_kind(image) != AUXFLOW_IMAGE_KERNEL ||
	       !files.symbol_path;
}

/* A file that was wanted only for names or lines causes no trace error. */
static int add_rejected_files(struct findings *findings, struct auxflow_image *image)
{
	const struct auxflow_rejected_file *file;
	size_t i;

	for (i = 0; (file = auxflow_image_rejected_file(image, i)); i++)
		if (!file->is_debug_file && is_missed(image, file))
			return add_without_errors(findings, without_file(image), image);
	for (i = 0; (file = auxflow_image_rejected_file(image, i)); i++)
		if (file->is_debug_file &&
		    add_without_errors(findings,
				       file->read_error ? UNREADABLE_DEBUG_FILE : STALE_DEBUG_FILE,
				       image))
			return -1;
	return 0;
}

/* Unless build ids were recorded, only their places tell the files of two containers apart. */
static const char *container_path(struct auxflow_image *image)
{
	const char *path =
		auxflow_image_placed_maps(image) ? auxflow_image_files(image).code_path : NULL;

	return path ? path : "";
}

int image_order(struct auxflow_image *a, struct auxflow_image *b)
{
	if (!a || !b)
		return !a - !b;

	int order = strcmp(auxflow_image_long_name(a), auxflow_image_long_name(b));
	int32_t machines[] = { auxflow_image_machine_pid(a), auxflow_image_machine_pid(b) };

	if (order || machines[0] != machines[1])
		return order ? order : machines[0] < machines[1] ? -1 : 1;

	struct auxflow_build_id first = auxflow_image_build_id(a);
	struct auxflow_build_id second = auxflow_image_build_id(b);

	order = memcmp(first.bytes, second.bytes, sizeof(first.bytes));
	return order ? order : strcmp(container_path(a), container_path(b));
}

static int compare_subjects(const void *left, const void *right)
{
	const struct finding *a = left, *b = right;

	return a->problem != b->problem ? (int)(a->problem - b->problem)
					: image_order(a->image, b->image);
}

static int compare_counts(const struct finding *a, const struct finding *b)
{
	return (a->count < b->count) - (a->count > b->count);
}

static int compare_findings(const void *left, const void *right)
{
	const struct finding *a = left, *b = right;
	int order = compare_subjects(a, b);

	if (order || a->count != b->count)
		return order ? order : compare_counts(a, b);
	return (a->first_ip > b->first_ip) - (a->first_ip < b->first_ip);
}

static int most_frequent_first(const void *left, const void *right)
{
	const struct finding *a = left, *b = right;

	return a->problem == b->problem && a->count != b->count ? compare_counts(a, b)
								: compare_subjects(a, b);
}

static void merge_alike(struct findings *findings)
{
	struct finding *items = findings->items;
	size_t kept = 1;

	qsort(items, findings->count, sizeof(*items), compare_findings);
	for (size_t i = 1; i < findings->count; i++) {
		if (compare_subjects(&items[kept - 1], &items[i])) {
			items[kept++] = items[i];
			continue;
		}
		items[kept - 1].count += items[i].count;
		items[kept - 1].skipped += items[i].skipped;
	}
	findings->count = kept;
	qsort(items, kept, sizeof(*items), most_frequent_first);
}

int findings_gather(struct findings *findings, struct auxflow_session *session,
		    struct auxflow_error *error)
{
	const struct auxflow_error_count *errors;
	struct auxflow_images *images = auxflow_session_images(session);
	bool kernel_has_code = needs_kernel_code(session) && has_kernel_code(images);

	*findings = (struct findings){ .trace_size = auxflow_session_trace_size(session) };
	for (size_t i = 0; (errors = auxflow_session_error_count(session, i)); i++) {
		enum problem_kind kind = diagnose(errors, kernel_has_code);

		if (add(findings, (struct finding){ &problems[kind], errors->image, errors->count,
						    errors->skipped, errors->first_ip }))
			return auxflow_out_of_memory(error);
	}
	for (struct auxflow_image *image = NULL; (image = auxflow_images_next(images, image));)
		if (add_rejected_files(findings, image))
			return auxflow_out_of_memory(error);
	if (findings->count)
		merge_alike(findings);
	return 0;
}
