//go:build !linux

package main

import "errors"

func evict(string) error { return errors.New("only Linux can drop a file from the page cache") }
