package connector

import (
	"crypto/tls"
	"crypto/x509"
	"net"
	"regexp"
	"strconv"
	"strings"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl/plain"
	"github.com/twmb/franz-go/pkg/sasl/scram"
)

// kafkaClient reads the options that say how to reach a Kafka cluster.
func (o *options) kafkaClient() []kgo.Opt {
	var brokers []string
	for broker := range strings.SplitSeq(o.required("brokers"), ",") {
		broker = strings.TrimSpace(broker)
		host, port, _ := net.SplitHostPort(broker)
		if number, err := strconv.ParseUint(port, 10, 16); err != nil || number == 0 || host == "" || strings.ContainsAny(host, "@/ ") {
			o.refuse("brokers", "it must list host:port, with commas between them")
		}
		brokers = append(brokers, broker)
	}
	client := []kgo.Opt{kgo.SeedBrokers(brokers...), kgo.ClientID("heddle"), kgo.DisableClientMetrics()}

	secure := o.tlsConfig()
	switch wanted := o.Bool("tls", secure != nil); {
	case wanted && secure == nil:
		client = append(client, kgo.DialTLS())
	case wanted:
		client = append(client, kgo.DialTLSConfig(secure))
	case secure != nil:
		o.refuse("tls", "it is false, but certificates are given")
	}

	mechanism := o.choice("sasl", "none", "plain", "scram-sha-256", "scram-sha-512")
	user, password := o.text("user", ""), o.secret("password")
	switch {
	case mechanism == "none" && user+password != "":
		o.refuse("sasl", "with a user or a password it must be plain, scram-sha-256 or scram-sha-512")
	case mechanism == "none":
	case user == "" || password == "":
		o.refuse("sasl", "it needs the options user and password")
	case mechanism == "plain":
		client = append(client, kgo.SASL(plain.Auth{User: user, Pass: password}.AsMechanism()))
	case mechanism == "scram-sha-256":
		client = append(client, kgo.SASL(scram.Auth{User: user, Pass: password}.AsSha256Mechanism()))
	default:
		client = append(client, kgo.SASL(scram.Auth{User: user, Pass: password}.AsSha512Mechanism()))
	}
	return client
}

// topicName is Kafka's rule, apart from "." and "..".
var topicName = regexp.MustCompile(`^[a-zA-Z0-9._-]{1,249}$`)

// kafkaTopic reads the option "topic".
func (o *options) kafkaTopic() string {
	topic := o.required("topic")
	if !topicName.MatchString(topic) || topic == "." || topic == ".." {
		o.refuse("topic", "it must be at most 249 letters, digits, dots, hyphens and underscores")
	}
	return topic
}

// tlsConfig reads certificates, which are given as PEM text so that every node has them. It is nil if there are none.
func (o *options) tlsConfig() *tls.Config {
	authority, certificate, key := o.text("tls_ca", ""), o.text("tls_certificate", ""), o.secret("tls_key")
	if authority+certificate+key == "" {
		return nil
	}
	config := &tls.Config{MinVersion: tls.VersionTLS12}
	if authority != "" {
		if config.RootCAs = x509.NewCertPool(); !config.RootCAs.AppendCertsFromPEM([]byte(authority)) {
			o.refuse("tls_ca", "it must be the PEM text of certificates, and not the name of a file")
		}
	}
	if certificate+key != "" {
		pair, err := tls.X509KeyPair([]byte(certificate), []byte(key))
		if config.Certificates = []tls.Certificate{pair}; err != nil {
			o.refuse("tls_certificate", "it and tls_key must be the PEM texts of a certificate and its private key")
		}
	}
	for _, name := range []string{"tls_ca", "tls_certificate"} {
		if strings.Contains(o.text(name, ""), "PRIVATE KEY") {
			o.refuse(name, "it is shown in heddle.connectors, so give the private key only in tls_key")
		}
	}
	return config
}
