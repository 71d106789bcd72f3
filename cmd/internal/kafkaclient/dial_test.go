package kafkaclient

import (
	"fmt"
	"net"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
)

func TestPersistOutlastsAStoppedBrokerButNotARefusal(t *testing.T) {
	answers := []error{fmt.Errorf("unable to dial: %w", &net.OpError{Op: "dial", Err: syscall.ECONNREFUSED}), kerr.PolicyViolation, nil}
	require.ErrorIs(t, Persist(t.Context(), func() (err error) {
		err, answers = answers[0], answers[1:]
		return err
	}), kerr.PolicyViolation)
}
