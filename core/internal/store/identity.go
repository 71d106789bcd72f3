package store

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/sluice/sluice/core/env"
	"github.com/sluice/sluice/core/internal/frame"
	"github.com/sluice/sluice/internal/cover"
	"github.com/sluice/sluice/internal/meta"
)

// The identity file holds this twice, each copy in a block of its own:
//
//	| checksum:4 | "sluice store":12 | version:4 | store:8 | cluster:16 |
//
// It is durable before the first segment is created.
const (
	identityMagic  = "sluice store"
	identityBytes  = 44
	identityCopies = 2
)

// ErrForeign means that a store is sound but is not the one that was expected.
var ErrForeign = errors.New("it does not belong here")

var markIdentityLost = cover.New("store: identity taken from a segment")

type identity struct {
	store   meta.StoreID
	cluster meta.ClusterID
}

func (id identity) encode() []byte {
	block := env.NewBuffer(identityCopies * env.BlockBytes)
	copy(block[4:], identityMagic)
	binary.LittleEndian.PutUint32(block[16:], frame.Version)
	binary.LittleEndian.PutUint64(block[20:], uint64(id.store))
	copy(block[28:], id.cluster[:])
	binary.LittleEndian.PutUint32(block, frame.Checksum(0, block[4:identityBytes]))
	copy(block[env.BlockBytes:], block[:identityBytes])
	return block
}

// decodeIdentity returns the zero identity for a block that holds none.
func decodeIdentity(block []byte) (identity, error) {
	if !bytes.HasPrefix(block[4:], []byte(identityMagic)) ||
		binary.LittleEndian.Uint32(block) != frame.Checksum(0, block[4:identityBytes]) {
		return identity{}, nil
	}
	if binary.LittleEndian.Uint32(block[16:]) > frame.Version {
		return identity{}, frame.ErrNewer
	}
	return identity{meta.StoreID(binary.LittleEndian.Uint64(block[20:])), meta.ClusterID(block[28:])}, nil
}

// identify finds the store's id, or draws one for a new store. It reports whether the identity
// file has to be written.
func (s *Store) identify(t *env.Task) (missing bool, err error) {
	found, err := s.readIdentity(t)
	if err != nil {
		return false, err
	}
	s.id, missing = found.store, found.store == 0
	if missing && len(s.list) > 0 {
		markIdentityLost.Hit()
		if s.id, err = s.identityFromSegments(t); err != nil {
			return false, err
		}
	}
	switch {
	case !missing && found.cluster != s.config.Cluster:
		return false, fmt.Errorf("%w: it is part of cluster %s, and this is cluster %s", ErrForeign, found.cluster, s.config.Cluster)
	case s.id == 0:
		for s.id = s.config.ID; s.id == 0; {
			s.id = meta.StoreID(s.env.Rand.Uint64())
		}
	case s.config.ID != 0 && s.id != s.config.ID:
		return false, fmt.Errorf("%w: its files are those of another store", ErrForeign)
	}
	return missing, nil
}

func (s *Store) readIdentity(t *env.Task) (identity, error) {
	block := env.NewBuffer(env.BlockBytes)
	for copyAt := range int64(identityCopies) {
		err := s.readPatiently(t, s.config.Name+identitySuffix, block, copyAt*env.BlockBytes)
		if err != nil {
			continue
		}
		if found, err := decodeIdentity(block); err != nil || found.store != 0 {
			return found, err
		}
	}
	return identity{}, nil
}

func (s *Store) identityFromSegments(t *env.Task) (meta.StoreID, error) {
	block := env.NewBuffer(env.BlockBytes)
	for _, segment := range s.list {
		if s.readPatiently(t, s.fileName(segment.id, logSuffix), block, 0) != nil {
			continue
		}
		if header, err := frame.ReadHeader(block, 0, frame.At(segment.id, 0)); !errors.Is(err, frame.ErrNoFrame) {
			return header.Store, err
		}
	}
	return 0, fmt.Errorf("%s%s is missing or damaged, and no segment can stand in for it", s.config.Name, identitySuffix)
}

func (s *Store) writeIdentity(t *env.Task) error {
	name := s.config.Name + identitySuffix
	s.files.forget(name)
	if err := writeFile(t, s.config.Disk, name, identity{s.id, s.config.Cluster}.encode()); err != nil {
		return fmt.Errorf("write %s: %w", name, err)
	}
	return t.Do(s.config.Disk.SyncNames)
}
