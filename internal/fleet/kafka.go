package fleet

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"os"
	"regexp"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl/plain"
	"github.com/twmb/franz-go/pkg/sasl/scram"
)

// Kafka says how to reach the brokers.
type Kafka struct {
	Brokers []string
	// Prefix starts the name of every topic and group.
	Prefix        string
	TLS           bool
	CA, Cert, Key string // PEM files
	SASL          string // plain, scram-sha-256 or scram-sha-512
	User          string
	Password      string
}

// DefaultPrefix gives the topics agent.telemetry.raw and so on.
const DefaultPrefix = "agent.telemetry"

// The topics, after the prefix.
const (
	topicRaw      = "raw"
	topicAlerts   = "alerts"
	topicDead     = "dead"
	topicVersions = "versions"
	topicPins     = "pins"
)

func (k Kafka) name(suffix string) string { return k.Prefix + "." + suffix }

var topicName = regexp.MustCompile(`^[\w.-]{1,249}$`)

func (k Kafka) checkPrefix() error {
	if !topicName.MatchString(k.name(topicVersions)) {
		return fmt.Errorf("%q cannot name a topic; use letters, digits, dots, dashes and underscores in --prefix", k.name(topicVersions))
	}
	return nil
}

func (k Kafka) usesTLS() bool { return k.TLS || k.CA != "" || k.Cert != "" }

func (k Kafka) client(opts ...kgo.Opt) (*kgo.Client, error) {
	// Duplicates are harmless, and without idempotence a write can be given up. One request at a time keeps the order.
	opts = append(opts, kgo.SeedBrokers(k.Brokers...), kgo.ClientID("whet"), kgo.DisableIdempotentWrite(), kgo.RequiredAcks(kgo.AllISRAcks()),
		kgo.RecordDeliveryTimeout(15*time.Second), kgo.ProducerBatchCompression(kgo.Lz4Compression()), kgo.MetadataMinAge(time.Second),
		kgo.FetchMaxWait(500*time.Millisecond), kgo.FetchMaxBytes(8<<20))
	if k.usesTLS() {
		config, err := k.tls()
		if err != nil {
			return nil, err
		}
		opts = append(opts, kgo.DialTLSConfig(config))
	}
	switch secret := (scram.Auth{User: k.User, Pass: k.Password}); k.SASL {
	case "":
	case "plain":
		opts = append(opts, kgo.SASL(plain.Auth{User: k.User, Pass: k.Password}.AsMechanism()))
	case "scram-sha-256":
		opts = append(opts, kgo.SASL(secret.AsSha256Mechanism()))
	case "scram-sha-512":
		opts = append(opts, kgo.SASL(secret.AsSha512Mechanism()))
	default:
		return nil, fmt.Errorf("unknown SASL mechanism %q; use plain, scram-sha-256 or scram-sha-512", k.SASL)
	}
	return kgo.NewClient(opts...)
}

func (k Kafka) tls() (*tls.Config, error) {
	config := &tls.Config{MinVersion: tls.VersionTLS12}
	if k.CA != "" {
		pem, err := os.ReadFile(k.CA)
		if err != nil {
			return nil, fmt.Errorf("--tls-ca: %w", err)
		}
		config.RootCAs = x509.NewCertPool()
		if !config.RootCAs.AppendCertsFromPEM(pem) {
			return nil, fmt.Errorf("--tls-ca: %s holds no PEM certificate", k.CA)
		}
	}
	if k.Cert != "" {
		pair, err := tls.LoadX509KeyPair(k.Cert, cmp.Or(k.Key, k.Cert))
		if err != nil {
			return nil, fmt.Errorf("the client certificate: %w", err)
		}
		config.Certificates = append(config.Certificates, pair)
	}
	return config, nil
}

// Topic is one of the fleet's topics.
type Topic struct {
	Name    string `json:"name"`
	Created bool   `json:"created"`
}

// CreateTopics creates the topics that are missing, with the broker's default replication.
func (k Kafka) CreateTopics(ctx context.Context, partitions int32) (topics []Topic, err error) {
	if err := k.checkPrefix(); err != nil {
		return nil, err
	}
	client, err := k.client()
	if err != nil {
		return nil, err
	}
	defer client.Close()
	ctx, cancel := context.WithTimeout(ctx, 20*time.Second)
	defer cancel()
	for _, t := range []struct {
		suffix     string
		partitions int32
		cleanup    string
	}{{topicRaw, partitions, "delete"}, {topicAlerts, partitions, "delete"}, {topicDead, 1, "delete"}, {topicVersions, 1, "compact"}, {topicPins, 1, "compact,delete"}} {
		_, err := kadm.NewClient(client).CreateTopic(ctx, t.partitions, -1, map[string]*string{"cleanup.policy": &t.cleanup}, k.name(t.suffix))
		if err != nil && !errors.Is(err, kerr.TopicAlreadyExists) {
			return topics, fmt.Errorf("create %s on %v: %w; check --brokers, and the TLS and SASL flags", k.name(t.suffix), k.Brokers, err)
		}
		topics = append(topics, Topic{k.name(t.suffix), err == nil})
	}
	return topics, nil
}

// publish returns once the brokers have every record. Those of one conversation keep their order.
func publish(ctx context.Context, client *kgo.Client, topic string, records []Record) error {
	var messages []*kgo.Record
	for _, r := range records {
		values, err := r.encode()
		if err != nil {
			return err
		}
		for _, value := range values {
			messages = append(messages, &kgo.Record{Topic: topic, Key: []byte(cmp.Or(r.ConversationID, r.Agent)), Value: value})
		}
	}
	return produce(ctx, client, messages...)
}

func produce(ctx context.Context, client *kgo.Client, messages ...*kgo.Record) error {
	if err := client.ProduceSync(ctx, messages...).FirstErr(); err != nil {
		return fmt.Errorf("publish to %s: %w", messages[0].Topic, err)
	}
	return nil
}
