package loop

import (
	cryptorand "crypto/rand"
	"math/rand/v2"

	"github.com/sluice/sluice/core/env"
	"github.com/sluice/sluice/internal/assert"
)

// NewRand returns a source that is fit for identifiers, salts and nonces: ChaCha8, seeded by
// the operating system. Only one loop may use it.
func NewRand() env.Rand {
	var seed [32]byte
	_, err := cryptorand.Read(seed[:])
	assert.NoError(err, "crypto/rand never fails")
	return rand.NewChaCha8(seed)
}
