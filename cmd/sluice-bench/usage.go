package main

import (
	"fmt"
	"os"
	"strings"
	"syscall"
	"time"

	"github.com/sluice/sluice/internal/units"
)

// tick is the unit of CPU time in /proc, which Linux fixes whatever its own timer does.
const tick = 10 * time.Millisecond

// usage is what a process has used since it started, over all its threads.
type usage struct {
	cpu     time.Duration
	rssPeak units.Bytes
}

func readUsage(process int) (usage, error) {
	stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", process))
	if err == nil {
		var status []byte
		if status, err = os.ReadFile(fmt.Sprintf("/proc/%d/status", process)); err == nil {
			return parseUsage(string(stat), string(status))
		}
	}
	return usage{}, fmt.Errorf("cannot measure process %d, which must be running on this Linux machine: %w", process, err)
}

func parseUsage(stat, status string) (usage, error) {
	// The second field is the program's name in parentheses, and may hold anything.
	const userTimeAfterName = 11
	fields := strings.Fields(stat[strings.LastIndexByte(stat, ')')+1:])
	_, peak, _ := strings.Cut(status, "\nVmHWM:")
	var user, system, kibibytes int64
	if _, err := fmt.Sscan(strings.Join(fields[min(userTimeAfterName, len(fields)):], " "), &user, &system); err != nil {
		return usage{}, fmt.Errorf("read the broker's CPU time: %w", err)
	}
	if _, err := fmt.Sscan(peak, &kibibytes); err != nil {
		return usage{}, fmt.Errorf("the broker's process shows no memory, so it has probably exited: %w", err)
	}
	return usage{time.Duration(user+system) * tick, units.Bytes(kibibytes * units.KiB)}, nil
}

func ownCPU() (time.Duration, error) {
	var own syscall.Rusage
	err := syscall.Getrusage(syscall.RUSAGE_SELF, &own)
	return time.Duration(own.Utime.Nano() + own.Stime.Nano()), err
}
