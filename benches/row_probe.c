/* How fast this machine can fetch the rows of random windows from the page cache.
 *
 * Usage: row_probe METHOD SECONDS THREADS WIDTH SIDE IMAGE MASK [IMAGE MASK ...]
 *
 * Images have 8 bytes a pixel and masks 1, row after row. Each thread copies windows into one small
 * buffer and does nothing else: no header, no splitting of bands, no batch. It prints windows a
 * second. Linux only.
 */
#define _GNU_SOURCE
#include <err.h>
#include <fcntl.h>
#include <linux/io_uring.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <time.h>
#include <unistd.h>

enum { MAX_FILES = 64, MAX_THREADS = 1024, IMAGE_PIXEL = 8 };

struct ring {
    int fd;
    unsigned mask, *tail, *done_head, *done_tail, done_mask;
    struct io_uring_sqe *requests;
    struct io_uring_cqe *answers;
};

struct worker {
    pthread_t thread;
    unsigned seed;
    int fds[MAX_FILES];
    struct ring ring;
    char *buffer;
};

/* `side` rows of `len` bytes, each `pitch` after the last. */
struct rows {
    int file;
    off_t first, pitch;
    size_t len;
};

static void (*fetch)(struct worker *, struct rows);
static char **paths, *maps[MAX_FILES];
static off_t sizes[MAX_FILES];
static long file_count, width, side;
static atomic_long windows;

static void read_row(struct worker *worker, struct rows rows, long row) {
    char *out = worker->buffer + row * rows.len;
    ssize_t len = pread(worker->fds[rows.file], out, rows.len, rows.first + row * rows.pitch);
    if (len != (ssize_t)rows.len) errx(1, "%s: a read failed", paths[rows.file]);
}

static void by_pread(struct worker *worker, struct rows rows) {
    for (long row = 0; row < side; row++) read_row(worker, rows, row);
}

static void *shared(size_t len, int protection, int fd, off_t offset) {
    void *start = mmap(NULL, len, protection, MAP_SHARED, fd, offset);
    if (start == MAP_FAILED) err(1, "mmap");
    return start;
}

static void open_ring(struct worker *worker) {
    struct io_uring_params params = {0};
    struct ring *ring = &worker->ring;
    ring->fd = syscall(SYS_io_uring_setup, side, &params);
    struct iovec buffer = {worker->buffer, side * side * IMAGE_PIXEL};
    if (ring->fd < 0 ||
        syscall(SYS_io_uring_register, ring->fd, IORING_REGISTER_BUFFERS, &buffer, 1) ||
        syscall(SYS_io_uring_register, ring->fd, IORING_REGISTER_FILES, worker->fds, file_count))
        err(1, "io_uring");
    const int both = PROT_READ | PROT_WRITE;
    char *queues = shared(params.sq_off.array + params.sq_entries * 4, both, ring->fd, 0);
    ring->requests =
        shared(params.sq_entries * sizeof *ring->requests, both, ring->fd, IORING_OFF_SQES);
    ring->tail = (unsigned *)(queues + params.sq_off.tail);
    ring->done_head = (unsigned *)(queues + params.cq_off.head);
    ring->done_tail = (unsigned *)(queues + params.cq_off.tail);
    ring->answers = (struct io_uring_cqe *)(queues + params.cq_off.cqes);
    ring->mask = params.sq_entries - 1;
    ring->done_mask = params.cq_entries - 1;
    for (unsigned slot = 0; slot < params.sq_entries; slot++)
        ((unsigned *)(queues + params.sq_off.array))[slot] = slot;
}

static void by_ring(struct worker *worker, struct rows rows) {
    struct ring *ring = &worker->ring;
    for (long row = 0; row < side; row++)
        ring->requests[(*ring->tail)++ & ring->mask] = (struct io_uring_sqe){
            .opcode = IORING_OP_READ_FIXED,
            .flags = IOSQE_FIXED_FILE,
            .fd = rows.file,
            .addr = (uintptr_t)(worker->buffer + row * rows.len),
            .len = rows.len,
            .off = rows.first + row * rows.pitch,
            .rw_flags = RWF_NOWAIT,
            .user_data = row,
        };
    if (syscall(SYS_io_uring_enter, ring->fd, side, side, IORING_ENTER_GETEVENTS, NULL, 0) != side)
        err(1, "io_uring_enter");
    for (; *ring->done_head != *ring->done_tail; ++*ring->done_head) {
        struct io_uring_cqe *answer = &ring->answers[*ring->done_head & ring->done_mask];
        if (answer->res != (int)rows.len) read_row(worker, rows, answer->user_data);
    }
}

static void by_mapping(struct worker *worker, struct rows rows) {
    const char *first = maps[rows.file] + rows.first;
    for (long row = 0; row < side; row++)
        memcpy(worker->buffer + row * rows.len, first + row * rows.pitch, rows.len);
}

/* The only way to map a file and keep resident memory within a budget. */
static void by_mapping_and_release(struct worker *worker, struct rows rows) {
    by_mapping(worker, rows);
    /* A fault may map up to 2 MiB around it. */
    const off_t reach = 2 << 20, start = rows.first / reach * reach;
    off_t end = rows.first + side * rows.pitch + reach;
    if (end > sizes[rows.file]) end = sizes[rows.file];
    madvise(maps[rows.file] + start, end - start, MADV_DONTNEED);
}

static void *work(void *argument) {
    struct worker *worker = argument;
    worker->buffer = malloc(side * side * IMAGE_PIXEL);
    for (int file = 0; file < file_count; file++) {
        worker->fds[file] = open(paths[file], O_RDONLY | O_NOATIME);
        if (worker->fds[file] < 0) err(1, "%s", paths[file]);
        posix_fadvise(worker->fds[file], 0, 0, POSIX_FADV_RANDOM);
    }
    if (fetch == by_ring) open_ring(worker);
    for (;; windows++) {
        int image = rand_r(&worker->seed) % (file_count / 2) * 2;
        long height = sizes[image] / IMAGE_PIXEL / width;
        long y = rand_r(&worker->seed) % (height - side);
        long x = rand_r(&worker->seed) % (width - side);
        for (int file = image; file < image + 2; file++) {
            long pixel = file == image ? IMAGE_PIXEL : 1;
            struct rows rows = {file, (y * width + x) * pixel, width * pixel, side * pixel};
            fetch(worker, rows);
        }
    }
    return NULL;
}

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec + time.tv_nsec * 1e-9;
}

int main(int count, char **words) {
    static struct worker workers[MAX_THREADS];
    const char *names[] = {"pread", "io_uring", "mmap", "mmap-release"};
    void (*methods[])(struct worker *, struct rows) = {
        by_pread, by_ring, by_mapping, by_mapping_and_release};
    for (int method = 0; count > 1 && method < 4; method++)
        if (!strcmp(words[1], names[method])) fetch = methods[method];
    paths = words + 6, file_count = count - 6;
    if (!fetch || file_count < 2 || file_count > MAX_FILES || atoi(words[3]) > MAX_THREADS)
        errx(2, "see the usage at the top of row_probe.c");
    width = atol(words[4]), side = atol(words[5]);

    for (int file = 0; file < file_count; file++) {
        int fd = open(paths[file], O_RDONLY);
        if (fd < 0) err(1, "%s", paths[file]);
        sizes[file] = lseek(fd, 0, SEEK_END);
        maps[file] = shared(sizes[file], PROT_READ, fd, 0);
    }
    double started = now();
    for (int number = 0; number < atoi(words[3]); number++) {
        workers[number].seed = number + 1;
        if (pthread_create(&workers[number].thread, NULL, work, &workers[number]))
            errx(1, "cannot start a thread");
    }
    usleep(atof(words[2]) * 1e6);
    printf("%f\n", windows / (now() - started));
}
