package main

import (
	"crypto/rand"
	"encoding/pem"
	"fmt"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kfake"

	"whet/internal/whettest"
)

// The integration suite runs the fleet on real Kafka. This covers what that leaves out, on an in-process stand-in.
func TestFleetOverTLSAndSASLCarriesALargeHistory(t *testing.T) {
	t.Parallel()
	certified := httptest.NewTLSServer(nil)
	certified.Close()
	config := certified.TLS.Clone()
	config.NextProtos = nil
	cluster, err := kfake.NewCluster(kfake.NumBrokers(1), kfake.TLS(config), kfake.EnableSASL(), kfake.Superuser("SCRAM-SHA-256", "whet", "kafka-password"))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(cluster.Close)
	node := func(role ...string) (*whettest.Whet, []string) {
		w := whettest.New(t)
		w.Env = append(w.Env, "WHET_KAFKA_PASSWORD=kafka-password")
		ca := w.Write("ca.pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certified.Certificate().Raw})))
		return w, slices.Concat([]string{"fleet"}, role, []string{"--json", "--brokers", cluster.ListenAddrs()[0], "--tls-ca", ca, "--sasl", "scram-sha-256", "--sasl-user", "whet"})
	}
	w, args := node("topics", "--partitions", "2")
	w.Run(args...)
	control, args := node("control", "--listen", "127.0.0.1:0")
	dashboard := control.Start(args...)
	control.Run("rules", "add", "--agent", "reed", "Be brief.")
	w, args = node("detect", "--sample", "1")
	w.Background(args...)
	upstream := whettest.NewUpstream(t, saysFine)
	w, args = node("gateway", "--listen", "127.0.0.1:0", "--upstream", "local="+upstream.URL)
	gateway := w.Start(args...)
	whettest.Eventually(t, "the gateway has the rule", func() bool {
		return strings.Contains(gateway.Do("GET", "/api/v1/agents/reed/context", "").Body, "Be brief.")
	})

	whettest.Contains(t, w.Try("", "rules", "add", "--agent", "other", "Be kind.").Stderr, "control node")

	var large strings.Builder
	for large.Len() < 3<<20 {
		large.WriteString(strings.ToLower(rand.Text()[:9]) + " ")
	}
	gateway.Do("POST", "/proxy/reed/local/v1/chat/completions", `{"messages":[`+whettest.Say("user", large.String())+`]}`)
	whettest.Eventually(t, "the control node has all of it", func() bool { return control.Value("SELECT length(query) FROM turns") == fmt.Sprint(large.Len()) })
	whettest.Contains(t, dashboard.Operator("GET", "/", "").Body, "only a sample of the healthy conversations")
}

func TestFleetRefusesWrongFlags(t *testing.T) {
	t.Parallel()
	w := whettest.New(t)
	for _, args := range [][]string{
		{"detect", "--sample", "2"}, {"detect", "--keep", "0"}, {"archive", "--every", "0"},
		{"topics", "--partitions", "0"}, {"topics", "--sasl-user", "whet"}, {"topics", "--tls-key", "key.pem"},
	} {
		if got := w.Try("", slices.Concat([]string{"fleet", "--brokers", "127.0.0.1:0"}, args)...); got.Code != 2 || !strings.Contains(got.Stderr, args[1]) {
			t.Errorf("%q: exit %d: %s", args, got.Code, got.Stderr)
		}
	}
}

func TestFleetWaitsForTopicsAndArchivesLooseEvents(t *testing.T) {
	t.Parallel()
	cluster, err := kfake.NewCluster(kfake.NumBrokers(1))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(cluster.Close)
	brokers, out, reader := "--brokers="+cluster.ListenAddrs()[0], t.TempDir(), whettest.New(t)
	archive := whettest.New(t).Background("fleet", "archive", brokers, "--out", out, "--every", "100ms")
	gateway := whettest.New(t).Start("fleet", "gateway", brokers, "--json", "--listen", "127.0.0.1:0")
	gateway.Do("POST", "/api/v1/events", `{"agent":"reed","kind":"heartbeat","text":"alive"}`)
	whettest.Eventually(t, "the worker names the remedy", func() bool { return strings.Contains(archive.Log(), "`whet fleet topics`") })
	reader.Run("fleet", "topics", brokers, "--partitions", "1")
	var views []byte
	whettest.Eventually(t, "the archive is written", func() bool {
		views, err = os.ReadFile(filepath.Join(out, "views.sql"))
		return err == nil
	})
	whettest.Contains(t, string(views), "VIEW events AS", "VIEW tool_calls AS")
	reader.Run("import", filepath.Join(out, "jsonl"))
	reader.Want("SELECT text FROM events", "alive")
}
