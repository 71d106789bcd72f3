package faults_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/faults"
)

func BenchmarkBuiltins(b *testing.B) {
	for _, builtin := range faults.Builtins() {
		b.Run(builtin.Name, func(b *testing.B) {
			for b.Loop() {
				_, err := faults.Run(b.Context(), builtin.Name, faults.Options{Set: []string{"run.crashes=20", "run.measure=1s"}})
				require.NoError(b, err)
			}
		})
	}
}
