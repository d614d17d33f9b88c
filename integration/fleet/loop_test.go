package fleet

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"
	"github.com/twmb/franz-go/pkg/kgo"

	"whet/internal/whettest"
)

// leakyModel leaks its reasoning to two guests in five, unless its prompt forbids that.
func leakyModel(w http.ResponseWriter, r whettest.Request) {
	reply := "Aye, " + gjson.Get(r.Body, "user").Str
	if gjson.Get(r.Body, "seed").Int()%5 < 2 && !strings.Contains(r.Body, "Never show your reasoning") {
		reply = "<think>Stay in character.</think>" + reply
	}
	_, _ = io.WriteString(w, whettest.ChatReply(whettest.Say("assistant", reply)))
}

func TestFleetClosesTheLoopAndSurvivesKills(t *testing.T) {
	k, model, out := startKafka(t), whettest.NewUpstream(t, leakyModel), t.TempDir()
	config := "upstreams: {local: " + model.URL + "}\nagents: {innkeeper: {holdback: 0.3, trial_horizon: 1s}}\n"
	control, archive := k.join(config, "control"), k.join(config, "archive", "--out", out, "--every", "2s")
	workers := []*member{k.join(config, "detect"), k.join(config, "detect")}
	gateways := []*member{k.join(config, "gateway"), k.join(config, "gateway")}
	acknowledged, leaks := 0, 0
	ask := func(g *member, headers ...string) (sent string) {
		acknowledged++
		resp := g.Do("POST", "/proxy/innkeeper/local/v1/chat/completions", fmt.Sprintf(`{"seed":%d,"user":"guest-%[1]d","messages":[%s,%s]}`, acknowledged,
			whettest.Say("system", "You keep an inn."), whettest.Say("user", fmt.Sprint("Room ", acknowledged, "?"))), headers...)
		if resp.Status != http.StatusOK {
			t.Fatalf("status %d: %s", resp.Status, resp.Body)
		}
		if strings.Contains(resp.Body, "Stay in character") {
			leaks++
		}
		return gjson.Get(model.Last().Body, "messages.0.content").Str
	}
	load := func(n int) {
		for i := range n {
			ask(gateways[i%2])
		}
	}
	load(40)
	const rule = "SELECT id FROM changes WHERE text LIKE '%Never show your reasoning%'"
	control.reaches(t, "SELECT count(*) FROM ("+rule+")", "1")
	id, approved := control.Value(rule), time.Now()
	control.Run("changes", "approve", id)
	for _, g := range gateways {
		g.reaches(t, "SELECT max(version) FROM versions", "1")
	}
	t.Logf("the approval reached both gateways in %v", time.Since(approved))

	// Each kill comes while records are on their way.
	load(150)
	workers[0].Kill()
	archive.Kill()
	load(50)
	gateways[0].Kill()
	gateways[0].start()
	archive.start()
	load(50)
	k.kill()
	load(100)
	gateways[1].Kill()
	k.start()
	gateways[1].start()
	workers[0].start()
	sendGarbage(t, k)
	load(400)
	control.reaches(t, "SELECT method || ' ' || verdict || ' ' || open FROM trials", "randomised effective 0")
	t.Log(control.Value("SELECT summary FROM trials"))

	// A conversation that began on one gateway keeps its text on the other, also after a revert.
	for _, g := range gateways {
		g.reaches(t, "SELECT max(version) FROM versions", "2")
	}
	until(t, "the holdback has ended", func() (string, bool) { return "", strings.Contains(ask(gateways[0])+ask(gateways[0]), "Never show") })
	pinned := ask(gateways[0], "X-Whet-Conversation", "named")
	control.Run("changes", "revert", id)
	until(t, "the revert has reached the second gateway", func() (string, bool) { return "", ask(gateways[1]) == "You keep an inn." })
	gateways[1].reaches(t, "SELECT count(*) FROM pin WHERE seq = 0", "1")
	if got := ask(gateways[1], "X-Whet-Conversation", "named"); got != pinned {
		t.Errorf("the second gateway gave %q, and the first %q", got, pinned)
	}

	want := fmt.Sprintf("%d|%[1]d|%d", acknowledged, 7*acknowledged)
	until(t, "the archive has every call once: "+want, func() (string, bool) {
		got := duck(t, out, "SELECT count(*), count(DISTINCT id), sum(output_tokens) FROM calls")
		return got + archive.Log(), got == want
	})
	control.reaches(t, "SELECT count(*) FROM signals WHERE kind = 'leak'", fmt.Sprint(leaks))
	control.Want("SELECT count(*) FROM signals s WHERE NOT EXISTS (SELECT 1 FROM calls WHERE id = s.call_id AND response LIKE '<think>%') AND kind = 'leak'", "0")
	control.Want(fmt.Sprintf("SELECT count(*) BETWEEN %d + 1 AND %[1]d + %d FROM conversations", leaks, acknowledged/10), "1")
	t.Logf("%d calls, %d leaks, %s conversations on the control node", acknowledged, leaks, control.Value("SELECT count(*) FROM conversations"))
	whettest.Contains(t, string(read(t, k, "agent.telemetry.dead", 1)[0].Value), "not a record")
}

func kafkaClient(t *testing.T, k *kafka, opts ...kgo.Opt) *kgo.Client {
	client, err := kgo.NewClient(append(opts, kgo.SeedBrokers("127.0.0.1:"+k.port))...)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(client.Close)
	return client
}

func sendGarbage(t *testing.T, k *kafka) {
	if err := kafkaClient(t, k).ProduceSync(t.Context(), &kgo.Record{Topic: "agent.telemetry.raw", Value: []byte("not a record")}).FirstErr(); err != nil {
		t.Fatal(err)
	}
}

// read returns at least n messages from the start of a topic.
func read(t *testing.T, k *kafka, topic string, n int) (messages []*kgo.Record) {
	client := kafkaClient(t, k, kgo.ConsumeTopics(topic))
	until(t, topic+" has messages", func() (string, bool) {
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		messages = append(messages, client.PollFetches(ctx).Records()...)
		return fmt.Sprint(len(messages)), len(messages) >= n
	})
	return messages
}
