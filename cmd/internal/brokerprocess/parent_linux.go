package brokerprocess

import "syscall"

// dieWithParent leaves no broker behind when a benchmark or a test is itself killed.
func dieWithParent() *syscall.SysProcAttr { return &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL} }
