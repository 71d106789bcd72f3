package rig

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	"golang.org/x/sys/unix"
)

const (
	// shutdownRequest is EXT4_IOC_SHUTDOWN, which is also XFS_IOC_GOINGDOWN. With noLogFlush
	// the file system writes neither data nor its log.
	shutdownRequest = 0x8004587D
	noLogFlush      = 2

	// busyPatience allows for a killed process's children to close their files.
	busyPatience = 10 * time.Second
)

var errForeign = errors.New("it is not the file system that the rig mounted, so it is left alone")

func shutdown(descriptor int) error {
	return unix.IoctlSetPointerInt(descriptor, shutdownRequest, noLogFlush)
}

func newVolume(ctx context.Context, scratch, fileSystem string) (_ *volume, err error) {
	if os.Geteuid() != 0 {
		return nil, errors.New("the rig needs root, to make and mount a loop device: run it with sudo")
	}
	format, err := exec.LookPath("mkfs." + fileSystem)
	if err != nil {
		return nil, fmt.Errorf("mkfs.%s is not on PATH: install e2fsprogs for ext4, or xfsprogs for xfs", fileSystem)
	}
	path, err := os.MkdirTemp(scratch, "sluice-rig-")
	if err != nil {
		return nil, fmt.Errorf("make a mount point: %w", err)
	}
	v := &volume{path: path, fileSystem: fileSystem, shutdown: shutdown}
	defer func() {
		if err != nil {
			err = errors.Join(err, v.remove())
		}
	}()
	if v.device, err = newLoopDevice(filepath.Join(path, "image")); err != nil {
		return nil, fmt.Errorf("make a loop device, which a container needs privileges for: %w", err)
	}
	if output, err := exec.CommandContext(ctx, format, "-q", v.device.Name()).CombinedOutput(); err != nil {
		return nil, fmt.Errorf("%s %s: %w: %s", format, v.device.Name(), err, bytes.TrimSpace(output))
	}
	if err := v.mount(); err != nil {
		return nil, err
	}
	return v, nil
}

// newLoopDevice attaches a new file and unlinks it, so that its space is freed with the device.
func newLoopDevice(imagePath string) (_ *os.File, err error) {
	image, err := os.OpenFile(imagePath, os.O_RDWR|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return nil, err
	}
	defer func() { _ = image.Close() }()
	if err := errors.Join(os.Remove(imagePath), image.Truncate(volumeBytes)); err != nil {
		return nil, err
	}
	control, err := os.OpenFile("/dev/loop-control", os.O_RDWR, 0)
	if err != nil {
		return nil, err
	}
	defer func() { _ = control.Close() }()
	// Another process may take a free device first.
	for attempts := 20; ; attempts-- {
		device, err := attach(control, image)
		if !errors.Is(err, unix.EBUSY) || attempts == 0 {
			return device, err
		}
	}
}

func attach(control, image *os.File) (*os.File, error) {
	index, err := unix.IoctlRetInt(int(control.Fd()), unix.LOOP_CTL_GET_FREE)
	if err != nil {
		return nil, err
	}
	device, err := os.OpenFile(fmt.Sprintf("/dev/loop%d", index), os.O_RDWR, 0)
	if err != nil {
		return nil, err
	}
	settings := unix.LoopConfig{Fd: uint32(image.Fd()), Info: unix.LoopInfo64{Flags: unix.LO_FLAGS_AUTOCLEAR}}
	if err := unix.IoctlLoopConfigure(int(device.Fd()), &settings); err != nil {
		return nil, errors.Join(err, device.Close())
	}
	return device, nil
}

// mount waits until it can have the device to itself. A file system outlives its unmount while
// anything refers to it, such as another mount namespace, and mounting it then would bring back
// the one that was cut, without a recovery.
func (v *volume) mount() error {
	if err := whileBusy(func() error {
		alone, err := os.OpenFile(v.device.Name(), os.O_RDONLY|os.O_EXCL, 0)
		if err != nil {
			return err
		}
		_ = alone.Close()
		return unix.Mount(v.device.Name(), v.path, v.fileSystem, unix.MS_NODEV|unix.MS_NOSUID, "")
	}); err != nil {
		return fmt.Errorf("mount %s as %s on %s: %w", v.device.Name(), v.fileSystem, v.path, err)
	}
	v.mounted = true
	return nil
}

// onOwn opens the mount point, and acts only if that descriptor is on the rig's own device. A
// path could lead elsewhere a moment after it was checked, but a descriptor cannot.
func (v *volume) onOwn(act func(descriptor int) error) error {
	descriptor, err := unix.Open(v.path, unix.O_RDONLY|unix.O_DIRECTORY|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer func() { _ = unix.Close(descriptor) }()
	var opened, own unix.Stat_t
	if err := errors.Join(unix.Fstat(descriptor, &opened), unix.Fstat(int(v.device.Fd()), &own)); err != nil {
		return err
	}
	if opened.Dev != own.Rdev {
		return errForeign
	}
	return act(descriptor)
}

func (v *volume) sync() error {
	if err := v.onOwn(unix.Syncfs); err != nil {
		return fmt.Errorf("sync %s: %w", v.path, err)
	}
	return nil
}

func (v *volume) cut() error {
	if err := v.onOwn(v.shutdown); err != nil {
		return fmt.Errorf("cut %s: %w", v.path, err)
	}
	return nil
}

// remount replays the file system's log, as a boot would.
func (v *volume) remount() error {
	if err := v.unmount(); err != nil {
		return err
	}
	return v.mount()
}

func (v *volume) unmount() error {
	// XFS answers nothing once it is shut down, so only a clear no holds the unmount back.
	if err := v.onOwn(func(int) error { return nil }); errors.Is(err, errForeign) {
		return fmt.Errorf("unmount %s: %w", v.path, err)
	}
	if err := whileBusy(func() error { return unix.Unmount(v.path, unix.UMOUNT_NOFOLLOW) }); err != nil {
		return fmt.Errorf("unmount %s: %w", v.path, err)
	}
	v.mounted = false
	return nil
}

func whileBusy(try func() error) error {
	for deadline := time.Now().Add(busyPatience); ; time.Sleep(20 * time.Millisecond) {
		if err := try(); !errors.Is(err, unix.EBUSY) || time.Now().After(deadline) {
			return err
		}
	}
}

// remove deletes nothing recursively, so a mount that would not go loses no files.
func (v *volume) remove() (err error) {
	if v.mounted {
		err = v.unmount()
	}
	if errors.Is(err, unix.EBUSY) {
		err = unix.Unmount(v.path, unix.UMOUNT_NOFOLLOW|unix.MNT_DETACH)
	}
	if v.device != nil {
		err = errors.Join(err, v.device.Close())
	}
	return errors.Join(err, os.Remove(v.path))
}
