package network

import "golang.org/x/sys/unix"

const hangUpEvents = unix.POLLRDHUP | unix.POLLHUP | unix.POLLERR

func countUnread(descriptor int) int {
	bytes, _ := unix.IoctlGetUint32(descriptor, unix.SIOCINQ) // none can be read from a broken socket
	return int(bytes)
}
