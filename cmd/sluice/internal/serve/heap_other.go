//go:build !linux

package serve

func preferHugePages(int64) {}
