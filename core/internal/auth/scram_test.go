package auth

import (
	"crypto/pbkdf2"
	"crypto/subtle"
	"encoding/base64"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/core/env"
	"github.com/sluice/sluice/internal/meta"
	"github.com/sluice/sluice/sim/world"
)

// instantMaster applies each command at once.
type instantMaster struct {
	meta.Master
	state *meta.State
}

func (m instantMaster) State() *meta.State { return m.state }

func (m instantMaster) Propose(c meta.Command, done func(meta.Result, error)) { done(m.state.Apply(c)) }

// guardOf has the user of RFC 7677's example, whose salted password it also gives.
func guardOf(t testing.TB) (g *Guard, salted []byte) {
	w := world.New(1)
	t.Cleanup(w.Close)
	g = NewGuard(w.AddMachine("node").Start().Env, Config{Authenticate: true, Secret: make(Secret, secretBytesMin), TokenLifetime: time.Minute})
	salt, _ := base64.StdEncoding.DecodeString("W22ZaJ0SNY7soEsUEjb6gQ==")
	salted, err := pbkdf2.Key(scramSHA256.hash, "pencil", salt, 4096, scramSHA256.keyBytes)
	require.NoError(t, err)
	g.env.Tasks.Go(func(task *env.Task) {
		if err = g.Start(task, instantMaster{state: meta.NewState()}); err == nil {
			err = g.AlterUser(task, Principal{}, "user", nil, []Salted{{1, 4096, salt, salted}})
		}
	})
	require.NoError(t, err)
	return g, salted
}

func TestScramFollowsTheExampleOfRFC7677(t *testing.T) {
	const nonce = "rOprNGfwEbeRWgbNEkqO%hvYDpWUa2RaTCAfuxFIlj)hNlF$k0"
	g, _ := guardOf(t)
	l := g.Begin("SCRAM-SHA-256", "host")
	_, err := l.scramFirst("n,,n=user,r=rOprNGfwEbeRWgbNEkqO")
	require.NoError(t, err)
	l.scram.transcript, l.scram.nonce = strings.Replace(l.scram.transcript, l.scram.nonce, nonce, 1), nonce
	reply, who, err := l.scramFinal("c=biws,r=" + nonce + ",p=dHzbZapWIk4jUhN+Ute9ytag9zjfMHgsqmmiz7AndVQ=")
	require.NoError(t, err)
	require.Equal(t, "v=6rriTRBi23WpRR/wtup+mMhUZUn/dB5nLTJRsjl95G4=", string(reply))
	require.Equal(t, "User:user", who.Name)
}

func TestScramTakesOnlyAFinalMessageOfItsOwnExchange(t *testing.T) {
	g, salted := guardOf(t)
	var earlier string
	for _, c := range []struct {
		final string
		taken bool
	}{{"c=biws,r=NONCE", true}, {"c=biws,r=mineNONCE", true}, {"c=biws,r=NONCE,x=extension", true},
		{"c=biws,r=EARLIER", false}, {"c=biws,r=mine", false}, {"c=eSws,r=NONCE", false}} {
		l := g.Begin("SCRAM-SHA-256", "host")
		first, err := l.scramFirst("n,,n=user,r=mine")
		require.NoError(t, err)
		final, s := strings.NewReplacer("NONCE", l.scram.nonce, "EARLIER", earlier).Replace(c.final), scramSHA256
		proof := s.sign(salted, "Client Key")
		subtle.XORBytes(proof, proof, s.sign(s.digest(proof), "n=user,r=mine,"+string(first)+","+final))
		_, _, err = l.scramFinal(final + ",p=" + base64.StdEncoding.EncodeToString(proof))
		require.Equal(t, c.taken, err == nil, c.final)
		earlier = l.scram.nonce
	}
}

func TestAVerifierOpensOnlyForItsOwnUserAndSecret(t *testing.T) {
	g, _ := guardOf(t)
	stored := g.access().User("user").Verifiers[0]
	_, own := g.keys.open("user", stored)
	_, moved := g.keys.open("root", stored)
	_, foreign := newKeyring(Secret("another secret of thirty-two bytes"), meta.ClusterID{}).open("user", stored)
	require.Equal(t, []bool{true, false, false}, []bool{own, moved, foreign})
}

func FuzzMessages(f *testing.F) {
	g, _ := guardOf(f)
	f.Add("n,,n=user,r=abc", "c=biws,r=abc,p=dHzbZapWIk4jUhN+Ute9ytag9zjfMHgsqmmiz7AndVQ=")
	f.Add("n,a=user,\x01auth=Bearer eyJhbGciOiJIUzI1NiJ9.eyJpYXQiOjEsImV4cCI6OWU5LCJrZXkiOiIxIn0.AAAA\x01\x01", "")
	f.Fuzz(func(t *testing.T, first, second string) {
		for _, mechanism := range Mechanisms(false) {
			l := g.Begin(mechanism, "host")
			_, who, err := l.Step(nil, []byte(first))
			if err == nil && who.Name == "" {
				_, who, err = l.Step(nil, []byte(strings.ReplaceAll(second, "abc", l.scram.nonce)))
			}
			require.Error(t, err)
			require.Zero(t, who)
		}
	})
}
