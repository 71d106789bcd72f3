//go:build !linux

package rig

import (
	"context"
	"errors"
)

var errNotLinux = errors.New("the rig needs Linux, for loop devices and the shutdown ioctl: 'sluice faults run' simulates power cuts anywhere")

func newVolume(context.Context, string, string) (*volume, error) { return nil, errNotLinux }

func (*volume) sync() error    { return errNotLinux }
func (*volume) cut() error     { return errNotLinux }
func (*volume) remount() error { return errNotLinux }
func (*volume) remove() error  { return errNotLinux }
