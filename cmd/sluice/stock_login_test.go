//go:build clients

package main

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"
)

// franz-go is what the command line uses, so security_test.go has covered it.
func TestStockClientsLogIn(t *testing.T) {
	t.Parallel()
	l := newLock(t)
	b, ca := startBroker(t, l.serving()...), l.authority.CertFile
	endpoint := "https://" + b.Admin + "/v1/token"
	librdkafka := func(more ...string) []string {
		return append(more, "security.protocol=SASL_SSL", "ssl.ca.location="+ca)
	}
	javaOverTLS := java.with("java", "security.protocol=SASL_SSL", "ssl.truststore.type=PEM", "ssl.truststore.location="+ca)
	pythonAsRoot := kafkaPython.with("kafka-python", "security_protocol=SASL_SSL", "ssl_cafile="+ca, "sasl_plain_username=root", "sasl_plain_password="+rootPassword)

	for _, client := range []stockClient{
		kcat.with("kcat-scram", librdkafka("sasl.mechanism=SCRAM-SHA-256", "sasl.username=root", "sasl.password="+rootPassword)...),
		confluentKafka.with("confluent-kafka-scram", librdkafka("sasl.mechanism=SCRAM-SHA-512", "sasl.username=root", "sasl.password="+rootPassword)...),
		confluentKafka.with("confluent-kafka-token", librdkafka("sasl.mechanism=OAUTHBEARER", "sasl.oauthbearer.method=oidc", "https.ca.location="+ca,
			"sasl.oauthbearer.token.endpoint.url="+endpoint, "sasl.oauthbearer.client.id=root", "sasl.oauthbearer.client.secret="+rootPassword)...),
		pythonAsRoot.with("kafka-python-scram256", "sasl_mechanism=SCRAM-SHA-256"),
		pythonAsRoot.with("kafka-python-scram512", "sasl_mechanism=SCRAM-SHA-512"),
		javaOverTLS.with("java-scram", "sasl.mechanism=SCRAM-SHA-512",
			fmt.Sprintf(`sasl.jaas.config=org.apache.kafka.common.security.scram.ScramLoginModule required username="root" password=%q;`, rootPassword)),
		javaOverTLS.with("java-token", "sasl.mechanism=OAUTHBEARER", "sasl.oauthbearer.token.endpoint.url="+endpoint,
			"-Dorg.apache.kafka.sasl.oauthbearer.allowed.urls="+endpoint,
			"sasl.login.callback.handler.class=org.apache.kafka.common.security.oauthbearer.OAuthBearerLoginCallbackHandler",
			fmt.Sprintf(`sasl.jaas.config=org.apache.kafka.common.security.oauthbearer.OAuthBearerLoginModule required `+
				`clientId="root" clientSecret=%q ssl.truststore.type="PEM" ssl.truststore.location=%q;`, rootPassword, ca)),
	} {
		producer := client.start(b, produce, client.name, "gzip")
		producer.feed("key\thello\n")
		producer.finish()
		consumer := client.start(b, join, client.name, client.name)
		consumer.await("read", func() bool { return len(consumer.deliveries()) > 0 })
		require.Equal(t, []delivery{{0, 0, "hello"}}, consumer.deliveries(), client.name)
		consumer.Kill()
	}
}
