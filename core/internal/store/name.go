package store

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/sluice/sluice/core/env"
	"github.com/sluice/sluice/core/internal/frame"
)

const (
	identitySuffix = ".store"
	logSuffix      = ".log"
	indexSuffix    = ".idx"
	freeSuffix     = ".free"
)

func (s *Store) fileName(segment frame.Segment, suffix string) string {
	return fmt.Sprintf("%s-%010d%s", s.config.Name, segment, suffix)
}

// IndexName is the name of a segment's index file, which is removed with the segment.
func (s *Store) IndexName(segment frame.Segment) string { return s.fileName(segment, indexSuffix) }

// parseName takes apart the name of a store's file. The identity has no segment.
func parseName(file string) (store string, segment frame.Segment, suffix string, ok bool) {
	if store, found := strings.CutSuffix(file, identitySuffix); found {
		return store, 0, identitySuffix, true
	}
	for _, suffix := range []string{logSuffix, indexSuffix, freeSuffix} {
		stem, found := strings.CutSuffix(file, suffix)
		dash := strings.LastIndexByte(stem, '-')
		if !found || dash < 0 || len(stem)-dash != 11 {
			continue
		}
		number, err := strconv.ParseUint(stem[dash+1:], 10, 32)
		return stem[:dash], frame.Segment(number), suffix, err == nil && number > 0
	}
	return "", 0, "", false
}

// Names lists the stores that have any file in a directory.
func Names(t *env.Task, disk env.Disk) ([]string, error) {
	listing, err := list(t, disk)
	var names []string
	for _, file := range listing {
		if name, _, _, ok := parseName(file.Name); ok && !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	return names, err
}

// Destroy removes every file of a store that is not open.
func Destroy(t *env.Task, disk env.Disk, name string) error {
	listing, err := list(t, disk)
	if err != nil {
		return err
	}
	for _, file := range listing {
		if owner, _, _, ok := parseName(file.Name); ok && owner == name {
			if err := remove(t, disk, file.Name); err != nil {
				return err
			}
		}
	}
	return nil
}

func list(t *env.Task, disk env.Disk) ([]env.FileInfo, error) {
	listing, err := env.Await(t, disk.List)
	if err != nil {
		return nil, fmt.Errorf("list %s: %w", disk.Name(), err)
	}
	return listing, nil
}
