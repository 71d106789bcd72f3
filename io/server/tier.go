package server

import (
	"context"
	"os"
	"path/filepath"

	"github.com/sluice/sluice/cluster"
	"github.com/sluice/sluice/io/disk"
	"github.com/sluice/sluice/io/object"
)

// tierFolder is the default tier's name within a data directory.
const tierFolder = "tier"

// TierName is how the operator knows the tier.
func (s *Server) TierName() string { return s.tierName }

func (s *Server) openTier(ctx context.Context) (tier cluster.Tier, err error) {
	tier.Remote, err = s.openRemote(ctx)
	if path, exists := s.findFolder(); err == nil && (exists || tier.Remote == nil) {
		tier.Folder, err = s.keep(object.OpenFolder(s.loop, path))
	}
	if err != nil {
		return cluster.Tier{}, err
	}
	if tier.Remote != nil {
		s.tierName = tier.Remote.Name()
	} else {
		s.tierName = tier.Folder.Name()
	}
	if s.config.CacheDir == "" {
		return tier, nil
	}
	cache, err := disk.Open(s.loop, s.config.CacheDir, s.config.IO)
	if err != nil {
		s.config.Log.Error("the cache directory cannot be used, so cold reads go on without it", "cause", err)
		return tier, nil
	}
	s.closers, tier.Cache = append(s.closers, func() { _ = cache.Close() }), cache // Nothing there matters.
	return tier, nil
}

// openRemote gives nil if the default tier is to be used.
func (s *Server) openRemote(ctx context.Context) (object.Store, error) {
	switch {
	case s.config.OpenTier != nil:
		return s.keep(s.config.OpenTier(s.loop))
	case s.config.Tier.URL != "":
		return s.keep(object.Open(ctx, s.loop, s.config.Tier))
	}
	return nil, nil
}

func (s *Server) keep(store object.Store, err error) (object.Store, error) {
	if err != nil {
		return nil, err
	}
	s.closers = append(s.closers, store.Close)
	return store, nil
}

// findFolder finds the default tier whatever the order of the directories. A new one goes into the first.
func (s *Server) findFolder() (path string, exists bool) {
	for _, directory := range s.config.DataDirs {
		path := filepath.Join(directory, tierFolder)
		if _, err := os.Stat(path); err == nil {
			return path, true
		}
	}
	return filepath.Join(s.config.DataDirs[0], tierFolder), false
}
