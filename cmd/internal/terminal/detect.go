package terminal

import "os"

// Is reports whether a reader or a writer is a terminal. The null device, which scripts give
// their children, is a character device too.
func Is[Stream any](stream Stream) bool {
	file, isFile := any(stream).(*os.File)
	if !isFile {
		return false
	}
	info, err := file.Stat()
	if err != nil || info.Mode()&os.ModeCharDevice == 0 {
		return false
	}
	null, err := os.Stat(os.DevNull)
	return err != nil || !os.SameFile(info, null)
}
