// A webcam for Wine, whose DirectShow reads cameras through V4L2. Built as libv4l2.so.0, and preloaded.
//
// WINE_CAMERA names a file of raw 640x480 BGR frames, which are played in a loop. The file is opened afresh for each
// frame, so a test can swap it to make the participant look elsewhere. Without that variable there is no camera.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/videodev2.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <time.h>
#include <unistd.h>

#define LIBC(name) ((__typeof__(&name))dlsym(RTLD_NEXT, #name))

enum { WIDTH = 640, HEIGHT = 480, PIXEL_BYTES = 3, BILLION = 1000000000 };

static const struct mode { unsigned width, height, fps; } MODES[] = {{640, 480, 30}, {320, 240, 30}, {1280, 720, 10}};
static const struct mode *const MODES_END = MODES + sizeof MODES / sizeof *MODES;
static const struct mode *current = MODES;

// Wine wants a character device. /dev/full is one that nothing else here opens.
static const char *redirected(const char *path) {
    return getenv("WINE_CAMERA") && strcmp(path, "/dev/video0") == 0 ? "/dev/full" : path;
}

static int is_camera(int descriptor) {
    struct stat status;
    return fstat(descriptor, &status) == 0 && S_ISCHR(status.st_mode) && status.st_rdev == makedev(1, 7);
}

static const struct mode *mode_of(unsigned width, unsigned height) {
    for (const struct mode *mode = MODES; mode < MODES_END; mode++)
        if (mode->width == width && mode->height == height) return mode;
    return current;
}

static int describe(const struct mode *mode, struct v4l2_pix_format *format) {
    *format = (struct v4l2_pix_format){mode->width, mode->height, V4L2_PIX_FMT_BGR24};
    return 0;
}

static int answer(unsigned request, void *argument) {
    struct v4l2_pix_format *format = &((struct v4l2_format *)argument)->fmt.pix;
    struct v4l2_frmsizeenum *size = argument;
    struct v4l2_frmivalenum *interval = argument;
    unsigned abilities = V4L2_CAP_VIDEO_CAPTURE | V4L2_CAP_READWRITE;

    if (request == VIDIOC_QUERYCAP) {
        *(struct v4l2_capability *)argument =
            (struct v4l2_capability){.card = "Stand-in camera", .capabilities = abilities, .device_caps = abilities};
        return 0;
    }
    if (request == VIDIOC_G_FMT) return describe(current, format);
    if (request == VIDIOC_TRY_FMT) return describe(mode_of(format->width, format->height), format);
    if (request == VIDIOC_S_FMT) return describe(current = mode_of(format->width, format->height), format);
    if (request == VIDIOC_ENUM_FRAMESIZES && MODES + size->index < MODES_END) {
        size->type = V4L2_FRMSIZE_TYPE_DISCRETE;
        size->discrete = (struct v4l2_frmsize_discrete){MODES[size->index].width, MODES[size->index].height};
        return 0;
    }
    if (request == VIDIOC_ENUM_FRAMEINTERVALS && interval->index == 0) {
        struct v4l2_fract period = {1, mode_of(interval->width, interval->height)->fps};
        interval->type = V4L2_FRMIVAL_TYPE_CONTINUOUS;
        interval->stepwise = (struct v4l2_frmival_stepwise){period, period, {1, 1}};
        return 0;
    }
    errno = EINVAL;
    return -1;
}

// Sleeps until the next frame is due, and returns its number.
static long await_frame(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    long period_ns = BILLION / current->fps, number = (time.tv_sec * BILLION + time.tv_nsec) / period_ns + 1;
    time = (struct timespec){number * period_ns / BILLION, number * period_ns % BILLION};
    while (clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &time, NULL) == EINTR) continue;
    return number;
}

ssize_t v4l2_read(int descriptor, void *buffer, size_t length) {
    static unsigned char frame[HEIGHT][WIDTH][PIXEL_BYTES];
    long number = await_frame();
    int file = open(getenv("WINE_CAMERA"), O_RDONLY);
    if (file < 0) return -1;
    long count = lseek(file, 0, SEEK_END) / sizeof frame;
    ssize_t got = count ? pread(file, frame, sizeof frame, number % count * sizeof frame) : -1;
    close(file);
    if (got < 0) return -1;

    unsigned char *pixel = buffer;
    for (unsigned y = 0; y < current->height; y++)
        for (unsigned x = 0; x < current->width; x++, pixel += PIXEL_BYTES)
            memcpy(pixel, frame[y * HEIGHT / current->height][x * WIDTH / current->width], PIXEL_BYTES);
    return length;
}

int v4l2_open(const char *path, int flags, ...) { return open(path, flags); }

int v4l2_close(int descriptor) { return close(descriptor); }

int v4l2_ioctl(int descriptor, unsigned long request, void *argument) { return answer(request, argument); }

// Wine lists cameras with the C library's own calls, so those are taken over too.

int stat(const char *path, struct stat *status) { return fstatat(AT_FDCWD, redirected(path), status, 0); }

int open(const char *path, int flags, ...) {
    va_list rest;
    va_start(rest, flags);
    mode_t permissions = va_arg(rest, mode_t);
    va_end(rest);
    return openat(AT_FDCWD, redirected(path), flags, permissions);
}

int ioctl(int descriptor, unsigned long request, void *argument) {
    if (_IOC_TYPE(request) == 'V' && is_camera(descriptor)) return answer(request, argument);
    return LIBC(ioctl)(descriptor, request, argument);
}
