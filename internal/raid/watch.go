package raid

import (
	"context"
	"time"

	"github.com/sluice/sluice/core/env"
)

// watchInterval bounds how late a change is seen. md can also wake a poller, but not for every
// change, nor for an array that comes to lie under the directory later.
const watchInterval = time.Second

// Watch calls report with the array as it was inspected, before it returns, and then from
// another goroutine whenever the array changes. Nothing is reported once stop has returned.
//
// It reads only sysfs, so a stalled disk does not stall it. While the device cannot be read,
// the last report stands.
func (s Storage) Watch(report func(env.Array)) (stop func()) {
	last := s.Array()
	report(last)
	if s.Device == nil {
		return func() {}
	}
	watching, cancel := context.WithCancel(context.Background())
	stopped := make(chan struct{})
	go func() {
		defer close(stopped)
		for {
			select {
			case <-watching.Done():
				return
			case <-time.After(watchInterval):
			}
			if device, err := readDevice(s.sysfsPath, 0); err == nil {
				s.Device = &device
			}
			if array := s.Array(); array != last {
				last = array
				report(array)
			}
		}
	}()
	return func() { cancel(); <-stopped }
}
