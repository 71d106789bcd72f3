package object

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/sluice/sluice/core/env"
)

// listing gathers one page. Its token is the last key of the page before, so it needs no state
// and stays good whatever is put or deleted meanwhile.
type listing struct {
	root          string
	prefix, after string
	keysMax       int
	page          env.Page
}

func (f *folder) list(prefix, token string) (env.Page, error) {
	l := listing{root: f.root, prefix: prefix, after: token, keysMax: f.pageKeys}
	if err := f.unlessVanished(refusedIfDenied(l.walk(""))); err != nil {
		return env.Page{}, err
	}
	return l.page, nil
}

// walk adds the keys under folder, which is empty or ends in a slash, until the page is full.
func (l *listing) walk(folder string) error {
	names, err := l.candidates(folder)
	for _, name := range names {
		if err != nil || l.page.Next != "" {
			break
		}
		if strings.HasSuffix(name, "/") {
			err = l.walk(name)
		} else {
			err = l.add(name)
		}
	}
	if isMissing(err) {
		return nil
	}
	return err
}

// candidates gives the keys and folders that can be on the page. A folder sorts with its slash,
// as the keys in it do.
func (l *listing) candidates(folder string) ([]string, error) {
	entries, err := os.ReadDir(filepath.Join(l.root, folder))
	var names []string
	for _, entry := range entries {
		name := folder + entry.Name()
		leadsTo := func(key string) bool { return entry.IsDir() && strings.HasPrefix(key, name) }
		if entry.IsDir() {
			name += "/"
		}
		if (strings.HasPrefix(name, l.prefix) || leadsTo(l.prefix)) && (name > l.after || leadsTo(l.after)) && isOurs(entry) {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names, err
}

// isOurs passes over the staging folder and what others leave, such as lost+found.
func isOurs(entry fs.DirEntry) bool {
	return (entry.IsDir() || entry.Type().IsRegular()) && keyPattern.MatchString(entry.Name())
}

func (l *listing) add(key string) error {
	if count := len(l.page.Objects); count == l.keysMax {
		l.page.Next = l.page.Objects[count-1].Key
		return nil
	}
	info, err := os.Stat(filepath.Join(l.root, key))
	if isMissing(err) {
		return nil
	} else if err != nil {
		return err
	}
	l.page.Objects = append(l.page.Objects, env.ObjectInfo{Key: key, Bytes: info.Size()})
	return nil
}
