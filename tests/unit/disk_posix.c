/* The file layer on a real directory, also where the kernel lacks its newer calls. */
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "disk/posix.h"
#include "rig/check.h"

enum { CACHESTAT = 451, FILE_BYTES = 3 << 20 };

struct fixture {
    char parent[32];
    struct disk_path dir;
    struct disk *disk;
};

static int create(void **state)
{
    static struct fixture fixture;
    fixture = (struct fixture){.parent = "disk-test-XXXXXX"};
    *state = &fixture;
    if (mkdtemp(fixture.parent) == NULL)
        return 1;
    fixture.dir = disk_path("%s/data", fixture.parent);
    return disk_posix_open(fixture.dir.text, &fixture.disk, NULL) != HR_OK;
}

static int destroy(void **state)
{
    struct fixture *fixture = *state;
    enum hr_status status = disk_remove_dir(fixture->disk, "../data", NULL);
    disk_posix_close(fixture->disk);
    return status != HR_OK || rmdir(fixture->parent) != 0;
}

static void a_directory_is_private_and_has_one_holder(void **state)
{
    struct fixture *fixture = *state;
    struct hr_error err;
    struct disk *second = NULL;
    assert_status(disk_posix_open(fixture->dir.text, &second, &err), HR_IN_USE);
    assert_non_null(strstr(err.message, fixture->dir.text));
    struct stat status;
    assert_int_equal(stat(fixture->dir.text, &status), 0);
    assert_int_equal(status.st_mode & 0777, 0700);
}

static void a_file_is_replaced_listed_and_sent(void **state)
{
    struct disk *disk = ((struct fixture *)*state)->disk;
    struct hr_error err;
    struct disk_file *file = NULL;
    assert_status(disk_open(disk, "note", DISK_EXISTING, &file, &err), HR_NOT_FOUND);
    assert_ok(disk_replace_file(disk, ".", "note", bytes_of_text("a longer text"), &err));
    assert_ok(disk_replace_file(disk, ".", "note", bytes_of_text("short"), &err));
    struct buffer names = {0};
    assert_ok(disk_list(disk, ".", &names, &err));
    assert_int_equal(names.size, sizeof "lock" + sizeof "note");
    buffer_free(&names);

    int pair[2];
    char received[8] = {0};
    assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM, 0, pair), 0);
    assert_ok(disk_open(disk, "note", DISK_EXISTING, &file, &err));
    assert_int_equal(disk->ops->send(file, pair[0], 1, 100), 4);
    assert_int_equal(read(pair[1], received, sizeof received - 1), 4);
    assert_string_equal(received, "hort");
    disk_close(file);
    close(pair[0]);
    close(pair[1]);
}

/* A hole that was never read is not in memory, on any file system. */
static void what_is_in_memory_is_told_from_what_is_not(void **state)
{
    struct disk *disk = ((struct fixture *)*state)->disk;
    struct hr_error err;
    struct disk_file *file = NULL;
    struct buffer content = {0};
    buffer_put_zeros(&content, FILE_BYTES);
    assert_ok(disk_open(disk, "file", DISK_CREATE, &file, &err));
    assert_ok(disk_write(file, buffer_bytes(&content), 0, &err));
    assert_ok(disk_truncate(file, 64 * MIB, &err));
    assert_true(disk->ops->is_cached(file, 5, FILE_BYTES - 5));
    assert_false(disk->ops->is_cached(file, 5, 32 * MIB));
    assert_false(disk->ops->is_cached(file, 48 * MIB, 1));
    assert_int_equal(disk->ops->read_cached(file, content.data, 5000, 100), 5000);
    disk_close(file);
    buffer_free(&content);
}

/* For the rest of this process, so this test comes last. */
static void the_same_without_cachestat_and_preadv2(void **state)
{
    struct sock_filter rules[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, CACHESTAT, 2, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_preadv2, 1, 0),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | ENOSYS),
    };
    struct sock_fprog program = {ARRAY_LENGTH(rules), rules};
    assert_int_equal(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0), 0);
    assert_int_equal(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program), 0);
    what_is_in_memory_is_told_from_what_is_not(state);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, create, destroy)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(a_directory_is_private_and_has_one_holder),
        TEST(a_file_is_replaced_listed_and_sent),
        TEST(what_is_in_memory_is_told_from_what_is_not),
        TEST(the_same_without_cachestat_and_preadv2),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
