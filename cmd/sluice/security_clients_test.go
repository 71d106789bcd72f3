package main

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
)

// franz-go is what the command line uses, so security_test.go has covered it.

func TestKcatLogsInWithSCRAMOverTLS(t *testing.T) {
	t.Parallel()
	kcat, err := exec.LookPath("kcat")
	if err != nil {
		t.Skip("kcat is not installed")
	}
	l := newLock(t)
	b := startBroker(t, l.serving()...)
	settings := saved(t, "security.protocol=SASL_SSL\nssl.ca.location="+l.authority.CertFile+"\nsasl.mechanism=SCRAM-SHA-256\nsasl.username=root\nsasl.password="+rootPassword+"\n")
	execute(t, "hello\n", kcat, "-F", settings, "-b", b.Brokers, "-P", "-t", "logs").succeeded(t)
	require.Equal(t, "hello\n", execute(t, "", kcat, "-F", settings, "-b", b.Brokers, "-C", "-t", "logs", "-c", "1").succeeded(t))
}

func TestPythonClientsLogIn(t *testing.T) {
	python := os.Getenv("SLUICE_PYTHON")
	if python == "" {
		t.Skip("SLUICE_PYTHON does not name a Python with confluent-kafka and kafka-python")
	}
	script, err := filepath.Abs("testdata/login.py")
	require.NoError(t, err)
	l := newLock(t)
	b, ca := startBroker(t, l.serving()...), l.authority.CertFile
	type settings = map[string]string
	common := map[string]settings{
		"librdkafka":   {"bootstrap.servers": b.Brokers, "security.protocol": "SASL_SSL", "ssl.ca.location": ca},
		"kafka-python": {"bootstrap_servers": b.Brokers, "security_protocol": "SASL_SSL", "ssl_cafile": ca, "sasl_plain_username": "root", "sasl_plain_password": rootPassword},
	}
	for _, c := range []struct {
		library, way string
		settings     settings
	}{
		{"librdkafka", "scram", settings{"sasl.mechanism": "SCRAM-SHA-512", "sasl.username": "root", "sasl.password": rootPassword}},
		{"librdkafka", "token", settings{"sasl.mechanism": "OAUTHBEARER", "sasl.oauthbearer.method": "oidc", "https.ca.location": ca,
			"sasl.oauthbearer.token.endpoint.url": "https://" + b.Admin + "/v1/token",
			"sasl.oauthbearer.client.id":          "root", "sasl.oauthbearer.client.secret": rootPassword}},
		{"kafka-python", "scram256", settings{"sasl_mechanism": "SCRAM-SHA-256"}},
		{"kafka-python", "scram512", settings{"sasl_mechanism": "SCRAM-SHA-512"}},
	} {
		name := c.library + "-" + c.way
		t.Run(name, func(t *testing.T) {
			maps.Copy(c.settings, common[c.library])
			encoded, err := json.Marshal(c.settings)
			require.NoError(t, err)
			require.Equal(t, "hello\n", execute(t, "", python, script, c.library, name, string(encoded)).succeeded(t))
		})
	}
}

func TestJavaLogsIn(t *testing.T) {
	if os.Getenv("SLUICE_JAVA") == "" {
		t.Skip("SLUICE_JAVA does not ask for Kafka's own tools")
	}
	script, err := filepath.Abs("../sluice-bench/kafka.sh")
	require.NoError(t, err)
	l := newLock(t)
	b, ca := startBroker(t, l.serving()...), l.authority.CertFile
	endpoint := "https://" + b.Admin + "/v1/token"
	t.Setenv("JAVA_TOOL_OPTIONS", "-XX:TieredStopAtLevel=1 -Dorg.apache.kafka.sasl.oauthbearer.allowed.urls="+endpoint)
	for way, settings := range map[string]string{
		"scram": fmt.Sprintf(`sasl.mechanism=SCRAM-SHA-512
sasl.jaas.config=org.apache.kafka.common.security.scram.ScramLoginModule required username="root" password=%q;`, rootPassword),
		"token": fmt.Sprintf(`sasl.mechanism=OAUTHBEARER
sasl.login.callback.handler.class=org.apache.kafka.common.security.oauthbearer.OAuthBearerLoginCallbackHandler
sasl.oauthbearer.token.endpoint.url=%s
sasl.jaas.config=org.apache.kafka.common.security.oauthbearer.OAuthBearerLoginModule required \
  clientId="root" clientSecret=%q ssl.truststore.type="PEM" ssl.truststore.location=%q;`, endpoint, rootPassword, ca),
	} {
		t.Run(way, func(t *testing.T) {
			common := []string{"--bootstrap-server", b.Brokers, "--topic", way, "--command-config",
				saved(t, "security.protocol=SASL_SSL\nssl.truststore.type=PEM\nssl.truststore.location="+ca+"\n"+settings)}
			execute(t, "hello\n", script, append([]string{"tool", "console-producer"}, common...)...).succeeded(t)
			read := execute(t, "", script, append([]string{"tool", "console-consumer", "--from-beginning", "--max-messages", "1"}, common...)...)
			require.Equal(t, "hello\n", read.succeeded(t), read.messages)
		})
	}
}
