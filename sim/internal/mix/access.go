package mix

import (
	"time"

	"github.com/sluice/sluice/core"
	"github.com/sluice/sluice/internal/units"
)

// Administrator is who the ordinary clients log in as, in the seeds that need a login.
const (
	Administrator         = "root"
	AdministratorPassword = "the password of root"
)

// guardedChance is small because stretching a password takes real time.
const guardedChance = 0.12

func drawAccess(r Dice, m *Mix) {
	if !r.Chance(guardedChance) {
		return
	}
	m.Node.Access = core.Access{Authenticate: true, Anonymous: r.Chance(0.2), Secret: core.Secret("the secret of a simulated cluster"),
		Administrator: Administrator, AdministratorPassword: core.Secret(AdministratorPassword), TokenLifetime: r.Duration(5*time.Second, time.Minute)}
	// Strangers take a share of the memory for requests, which the largest of those need.
	m.Node.MemoryBytes = max(m.Node.MemoryBytes, 2*units.MiB)
}
