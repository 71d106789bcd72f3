package object

import "os"

// dropCache does nothing, for macOS has no call that drops one file's pages by descriptor.
func dropCache(*os.File) {}

// noReadAhead does nothing, for what is read ahead stays in the cache and may yet be used.
func noReadAhead(*os.File) {}
