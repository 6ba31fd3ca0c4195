// Preloaded into a node by disk.py.
//
// A sync notes what would survive a power cut, under $DISK_STORE: INODE.kept holds a file's bytes, or a folder's
// lines of "INODE NAME". INODE.pin is a hard link, which keeps the inode and its number for as long as the test runs.
//
// While $DISK_STORE/fault holds "ERRNO write PREFIX" or "ERRNO sync PREFIX", those calls fail on paths with the prefix.
#define _GNU_SOURCE
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

// A sync takes effect at its end, so that an answer that does not wait for it has time to get out.
#define SYNC_MICROSECONDS 3000

static void in_store(char *path, unsigned long inode, const char *suffix) {
    snprintf(path, PATH_MAX, "%s/%lu.%s", getenv("DISK_STORE"), inode, suffix);
}

static int refused(int fd, const char *call) {
    char path[PATH_MAX], fault[PATH_MAX] = {0}, target[PATH_MAX] = {0}, failing[8];
    int code, prefix;
    snprintf(path, sizeof path, "%s/fault", getenv("DISK_STORE"));
    if (readlink(path, fault, sizeof fault - 1) < 0 || sscanf(fault, "%d %7s %n", &code, failing, &prefix) < 2) return 0;
    snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
    if (readlink(path, target, sizeof target - 1) < 0) return 0;
    if (strcmp(call, failing) || strncmp(target, fault + prefix, strlen(fault + prefix))) return 0;
    errno = code;
    return 1;
}

// A failing write gets half of its bytes in first.
ssize_t write(int fd, const void *bytes, size_t count) {
    if (!refused(fd, "write")) return syscall(SYS_write, fd, bytes, count);
    syscall(SYS_write, fd, bytes, count / 2);
    return -1;
}

ssize_t pwrite64(int fd, const void *bytes, size_t count, off64_t offset) {
    if (!refused(fd, "write")) return syscall(SYS_pwrite64, fd, bytes, count, offset);
    syscall(SYS_pwrite64, fd, bytes, count / 2, offset);
    return -1;
}

static void keep_names(const char *folder, int out) {
    char pin[PATH_MAX];
    struct stat found;
    DIR *names = opendir(folder);
    for (struct dirent *name; names && (name = readdir(names));) {
        if (name->d_name[0] == '.' || fstatat(dirfd(names), name->d_name, &found, 0)) continue;
        in_store(pin, found.st_ino, "pin");
        linkat(dirfd(names), name->d_name, AT_FDCWD, pin, 0);
        dprintf(out, "%lu %s\n", found.st_ino, name->d_name);
    }
    if (names) closedir(names);
}

static void keep_bytes(const char *file, unsigned long inode, int out) {
    char pin[PATH_MAX];
    in_store(pin, inode, "pin");
    linkat(AT_FDCWD, file, AT_FDCWD, pin, AT_SYMLINK_FOLLOW);
    int in = open(file, O_RDONLY);
    while (sendfile(out, in, NULL, 1 << 30) > 0) {}
    close(in);
}

int fsync(int fd) {
    static pthread_mutex_t alone = PTHREAD_MUTEX_INITIALIZER;
    char self[32], draft[PATH_MAX], kept[PATH_MAX];
    struct stat found;
    if (refused(fd, "sync") || fstat(fd, &found)) return -1;
    usleep(SYNC_MICROSECONDS);
    snprintf(self, sizeof self, "/proc/self/fd/%d", fd);
    in_store(draft, found.st_ino, "draft");
    in_store(kept, found.st_ino, "kept");

    pthread_mutex_lock(&alone);
    int out = open(draft, O_WRONLY | O_CREAT | O_TRUNC, 0600);
    if (S_ISDIR(found.st_mode)) keep_names(self, out);
    else keep_bytes(self, found.st_ino, out);
    close(out);
    // Renaming over a file makes ext4 write it out, which would only slow the test.
    int result = renameat2(AT_FDCWD, draft, AT_FDCWD, kept, RENAME_EXCHANGE) ? rename(draft, kept) : unlink(draft);
    pthread_mutex_unlock(&alone);
    return result;
}

int fdatasync(int fd) { return fsync(fd); }
