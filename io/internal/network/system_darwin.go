package network

import "golang.org/x/sys/unix"

const hangUpEvents = unix.POLLHUP | unix.POLLERR

func countUnread(descriptor int) int {
	bytes, _ := unix.GetsockoptInt(descriptor, unix.SOL_SOCKET, unix.SO_NREAD) // none can be read from a broken socket
	return bytes
}
