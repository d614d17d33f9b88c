package fleet

import (
	"context"
	"encoding/json"
	"errors"

	"github.com/twmb/franz-go/pkg/kgo"

	"whet/internal/agent"
	"whet/internal/change"
	"whet/internal/prove/trial"
	"whet/internal/store"
	"whet/internal/trace"
)

// versionRecord is the value of a message on the versions topic: all that an agent runs with now.
type versionRecord struct {
	Schema  int           `json:"schema"`
	Agent   string        `json:"agent"`
	Version int64         `json:"version"`
	ArmKey  []byte        `json:"arm_key"`
	Changes []entry       `json:"changes"`
	Trials  []trial.Order `json:"trials"`
}

// entry is a change with all that rendering reads. Its evidence and its history stay at the control node.
type entry struct {
	ID       string           `json:"id"`
	Kind     trace.ChangeKind `json:"kind"`
	Name     string           `json:"name,omitempty"`
	Trigger  trace.Trigger    `json:"trigger,omitzero"`
	Text     string           `json:"text"`
	Audience trace.Audience   `json:"audience"`
	Replaces string           `json:"replaces,omitempty"`
	Fold     trace.Fold       `json:"fold,omitzero"`
	Holdback float64          `json:"holdback"`
}

// publishVersions publishes each version that differs from the one in published.
func (n Node) publishVersions(ctx context.Context, client *kgo.Client, published map[string]int64) error {
	state, err := agent.Load(ctx, n.Store, nil)
	if err != nil {
		return err
	}
	for name, v := range state.Versions {
		if published[name] == v.Number {
			continue
		}
		r := versionRecord{Schema: Schema, Agent: name, Version: v.Number, ArmKey: state.ArmKey}
		for _, e := range v.Entries {
			r.Changes = append(r.Changes,
				entry{e.ID, e.Kind, e.Name, e.Trigger, e.Text, e.Audience, e.Replaces, e.Fold, e.Holdback})
		}
		if r.Trials, err = trial.Orders(ctx, n.Store, name); err != nil {
			return err
		}
		value, err := json.Marshal(r)
		if err == nil {
			err = produce(ctx, client, &kgo.Record{Topic: n.Kafka.name(topicVersions), Key: []byte(name), Value: value})
		}
		if err != nil {
			return err
		}
		published[name] = v.Number
	}
	return nil
}

func installVersion(ctx context.Context, tx *store.Tx, value []byte) error {
	var r versionRecord
	if err := json.Unmarshal(value, &r); err != nil || r.Schema != Schema || len(r.ArmKey) == 0 {
		return errors.Join(errBadRecord, err)
	}
	v := trace.Version{Agent: r.Agent, Number: r.Version}
	for _, e := range r.Changes {
		v.Entries = append(v.Entries, trace.Entry{Holdback: e.Holdback, Change: trace.Change{ID: e.ID, Kind: e.Kind,
			Name: e.Name, Trigger: e.Trigger, Text: e.Text, Audience: e.Audience, Replaces: e.Replaces, Fold: e.Fold}})
	}
	return errors.Join(tx.SetArmKey(ctx, r.ArmKey), change.Mirror(ctx, tx, v),
		trial.Install(ctx, tx, r.Agent, r.Trials))
}
