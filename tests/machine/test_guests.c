/* The ways in which a guest gets its machine and its code. */
#include "machine/machines.h"
#include "machine/small_kernel.h"

#include <private/image.h>
#include <private/machines.h>

#define GUEST 77
#define GUEST_KERNEL PERF_RECORD_MISC_GUEST_KERNEL
#define GUEST_USER PERF_RECORD_MISC_GUEST_USER

START_TEST(the_default_guest_takes_the_guest_options)
{
	const struct auxflow_image_options options[] = { { .guest_kallsyms = "proc/kallsyms" },
							 { .guest_vmlinux = "vmlinux" } };

	for (size_t i = 0; i < AUXFLOW_COUNT(options); i++) {
		struct fixture *fixture = open_kernel(options[i], "true");

		map_kernel(fixture, GUEST_KERNEL, 0, "[guest.kernel.kallsyms]_text");
		ck_assert_str_eq(fixture_sample(fixture, GUEST_KERNEL, TEXT + 0x40),
				 "helper+0x0 ([guest.kernel.kallsyms])");
		ck_assert_str_eq(fixture_code(fixture, GUEST_KERNEL, TEXT, 1), i ? "90" : "cc");
		ck_assert_ptr_null(fixture_locate(fixture, FIXTURE_KERNEL, TEXT).map);
		ck_assert_int_eq(auxflow_machine_pid(machines_guest(fixture->machines, GUEST)), 0);
		fixture_close(fixture);
	}
}

START_TEST(a_build_id_creates_a_mounted_guest)
{
	struct fixture *fixture =
		open_kernel((struct auxflow_image_options){ .guest_mount = "mount" },
			    "mkdir -p mount/77; mv proc mount/77");

	for (int i = 0; i < 3; i++) {
		fixture->machine_pid = i < 2 ? GUEST + 1 : GUEST;
		fixture_identify(fixture, GUEST_KERNEL, "[guest.kernel.kallsyms.77]", "vmlinux");
	}
	map_kernel(fixture, GUEST_KERNEL, GUEST, "[guest.kernel.kallsyms.77]_text");
	ck_assert_str_eq(fixture_sample_of(fixture, GUEST_KERNEL, GUEST, GUEST, MODULE),
			 "[guest/77] first+0x0 ([guest.kernel.kallsyms.77])");
	ck_assert_ptr_null(auxflow_machines_find(fixture->machines, GUEST + 1));
	ck_assert_uint_eq(test_count(fixture_warnings(fixture), "\n"), 1);
	test_assert_contains(fixture_warnings(fixture), "mount/78: cannot read");
	fixture_close(fixture);
}

START_TEST(an_id_index_announces_guest_sideband)
{
	struct fixture *fixture =
		open_kernel((struct auxflow_image_options){ 0 }, "mv proc kcore_dir__77");
	struct datafile_id id = { .id = 1, .tid = GUEST + 3, .machine_pid = GUEST, .vcpu = 2 };

	fixture->recording.directory = ".";
	ck_assert(!machines_have_guests(fixture->machines));
	datafile_id_index(&fixture->file, &id, 1);
	fixture->machine_pid = GUEST;
	map_kernel(fixture, GUEST_KERNEL, -1, "[kernel.kallsyms]_text");
	fixture_map(fixture, GUEST_USER,
		    (struct datafile_map){ 5, 5, 0x1000, 0x1000, 0, "/inside" });
	ck_assert_str_eq(fixture_sample_of(fixture, GUEST_KERNEL, 0, 0, TEXT + 0x40),
			 "swapper helper+0x0 ([guest.kernel.kallsyms.77])");

	struct auxflow_context context = fixture_context(fixture, GUEST_KERNEL, 5, 5);
	struct auxflow_image *inside =
		auxflow_locate_target(&context, GUEST_KERNEL, 0x1000).map->image;

	ck_assert(context.in_guest && machines_have_guests(fixture->machines));
	ck_assert_int_eq(auxflow_image_machine_pid(inside), GUEST);
	ck_assert(!auxflow_image_is_kernel(inside));
	ck_assert_int_eq(fixture_context(fixture, FIXTURE_USER, GUEST, GUEST + 3).task->vcpu, 2);
	ck_assert_ptr_null(auxflow_space_find(
		fixture_context(fixture, FIXTURE_USER, 5, 5).task->space, 0x1000));
	fixture_close(fixture);
}

START_TEST(guest_code_mirrors_the_hypervisor)
{
	struct fixture *fixture =
		fixture_open(NULL, (struct auxflow_image_options){ .guest_code = true });

	fixture_map(fixture, FIXTURE_USER,
		    (struct datafile_map){ GUEST, GUEST, 0x1000, 0x1000, 0, "/monitor" });
	ck_assert_str_eq(fixture_sample_of(fixture, GUEST_USER, GUEST, GUEST + 1, 0x1000),
			 "[guest/77] [unknown] (/monitor)");
	ck_assert_str_eq(machines_guest_code(fixture->machines, GUEST)->comm, "[guest/77]");
	ck_assert_ptr_null(machines_guest_code(fixture->machines, GUEST + 9));
	fixture_finish_like_perf(fixture, "--guest-code");
}

TEST_SUITE("guests", the_default_guest_takes_the_guest_options, a_build_id_creates_a_mounted_guest,
	   an_id_index_announces_guest_sideband, guest_code_mirrors_the_hypervisor)
