package bucket

import (
	"encoding/json"
	"errors"
	"fmt"

	"github.com/sluice/sluice/core/env"
	"github.com/sluice/sluice/internal/assert"
	"github.com/sluice/sluice/internal/meta"
)

const (
	// IdentityKey names the object that says whose bucket this is.
	IdentityKey = "cluster.json"
	// layoutVersion covers the names of the keys. Each kind of object has a version of its own.
	layoutVersion = 1
)

// ErrUnfit means that this cluster must not use the bucket.
var ErrUnfit = errors.New("the tier cannot be used")

type identity struct {
	Version int            `json:"version"`
	Cluster meta.ClusterID `json:"cluster"`
}

// Owner reads whose bucket this is, or fails with env.ErrNotFound.
func (b *Bucket) Owner(t *env.Task) (meta.ClusterID, error) {
	data, err := b.Get(t, IdentityKey, env.Range{})
	if err != nil {
		return meta.ClusterID{}, err
	}
	var found identity
	switch err := json.Unmarshal(data, &found); {
	case found.Version > layoutVersion:
		return meta.ClusterID{}, fmt.Errorf("%w: %s has layout version %d, and this Sluice reads up to %d: run a newer Sluice",
			ErrUnfit, b.Name(), found.Version, layoutVersion)
	case err != nil || found.Version == 0:
		return meta.ClusterID{}, fmt.Errorf("%w: %s in %s is damaged, or is not Sluice's", ErrUnfit, IdentityKey, b.Name())
	}
	return found.Cluster, nil
}

// Check fails unless the bucket is the cluster's, with env.ErrNotFound if it is nobody's.
func (b *Bucket) Check(t *env.Task, cluster meta.ClusterID) error {
	owner, err := b.Owner(t)
	if err == nil && owner != cluster {
		return fmt.Errorf("%w: %s belongs to cluster %s, and this is cluster %s: choose another prefix, "+
			"or prepare an empty data directory from it with sluice tier restore", ErrUnfit, b.Name(), owner, cluster)
	}
	return err
}

// Claim makes a bucket that is nobody's the cluster's. The second put must fail: a store that
// ignores the condition could not fence a cluster that has been restored elsewhere.
func (b *Bucket) Claim(t *env.Task, cluster meta.ClusterID) error {
	data, err := json.Marshal(identity{layoutVersion, cluster})
	assert.NoError(err, "an identity is plain data")
	data = append(data, '\n')
	if err = b.Check(t, cluster); errors.Is(err, env.ErrNotFound) {
		if err = b.PutNew(t, IdentityKey, data); errors.Is(err, env.ErrExists) {
			err = b.Check(t, cluster)
		}
	}
	if err != nil {
		return err
	}
	if err = b.PutNew(t, IdentityKey, data); err == nil {
		return fmt.Errorf("%w: %s ignores conditional puts (If-None-Match), which Sluice relies on: use a newer store", ErrUnfit, b.Name())
	}
	if errors.Is(err, env.ErrExists) {
		return nil
	}
	return err
}
