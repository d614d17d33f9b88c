package main

import (
	"crypto/rand"
	"encoding/pem"
	"fmt"
	"net/http/httptest"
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
	control.Start(args...)
	control.Run("rules", "add", "--agent", "reed", "Be brief.")
	w, args = node("detect", "--sample", "1")
	w.Background(args...)
	upstream := whettest.NewUpstream(t, saysFine)
	w, args = node("gateway", "--listen", "127.0.0.1:0", "--upstream", "local="+upstream.URL)
	gateway := w.Start(args...)
	whettest.Eventually(t, "the gateway has the rule", func() bool {
		return strings.Contains(gateway.Do("GET", "/api/v1/agents/reed/context", "").Body, "Be brief.")
	})

	var large strings.Builder
	for large.Len() < 3<<20 {
		large.WriteString(strings.ToLower(rand.Text()[:9]) + " ")
	}
	gateway.Do("POST", "/proxy/reed/local/v1/chat/completions", `{"messages":[`+whettest.Say("user", large.String())+`]}`)
	whettest.Eventually(t, "the control node has all of it", func() bool { return control.Value("SELECT length(query) FROM turns") == fmt.Sprint(large.Len()) })
}
