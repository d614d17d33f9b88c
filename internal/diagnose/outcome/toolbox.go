package outcome

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"whet/internal/config"
	"whet/internal/store"
	"whet/internal/trace"
)

// Tools lists the tools that were called in conversations with an outcome, for one agent or with "" for all.
func Tools(ctx context.Context, q store.Querier, cfg *config.Config, agent string) ([]Tool, error) {
	tools, err := storedTools(ctx, q, agent)
	for i, t := range tools {
		tools[i].decide(cfg.Agent(t.Agent).Tools[t.Name])
	}
	slices.SortStableFunc(tools, func(a, b Tool) int {
		return cmp.Or(cmp.Compare(a.Agent, b.Agent), cmp.Compare(a.Effect, b.Effect))
	})
	return append([]Tool{}, tools...), err
}

// Unused warns of each name under `tools` in whet.yaml that its agent has never called, since it may be misspelt.
func Unused(ctx context.Context, q store.Querier, cfg *config.Config, agent string) (warnings []string, err error) {
	for _, name := range slices.Sorted(maps.Keys(cfg.Agents)) {
		if agent != "" && agent != name {
			continue
		}
		for _, tool := range slices.Sorted(maps.Keys(cfg.Agent(name).Tools)) {
			called, err := store.Value[bool](ctx, q, `SELECT CASE
				WHEN EXISTS (SELECT 1 FROM tool_effect WHERE agent = ?1 AND name = ?2) THEN 1
				ELSE EXISTS (SELECT 1 FROM tool_call WHERE agent = ?1 AND name = ?2) END`, name, tool)
			if err != nil {
				return nil, err
			}
			if !called {
				warnings = append(warnings, fmt.Sprintf(
					"whet.yaml has %q under `tools`, but %s has called no such tool; check its spelling", tool, name))
			}
		}
	}
	return warnings, nil
}

func storedTools(ctx context.Context, q store.Querier, agent string) ([]Tool, error) {
	return store.All(ctx, q, func(t *Tool) []any {
		return []any{&t.Agent, &t.Name, &t.Effect, &t.readOnly, &t.calls, &t.lookups}
	}, `SELECT agent, name, effect, read_only, calls, lookups FROM tool_effect
		WHERE ?1 IN ('', agent) ORDER BY agent, name`, agent)
}

// toolbox is every agent's tools while a cycle learns of them.
type toolbox struct {
	cfg   *config.Config
	tools map[[2]string]*Tool // by agent and name
	// dirty holds those that are not stored as they are, each with the effect that is stored.
	dirty map[*Tool]config.Effect
	hints map[trace.Hash]map[string]bool // by tool list
}

func loadToolbox(ctx context.Context, q store.Querier, cfg *config.Config) (*toolbox, error) {
	b := &toolbox{cfg, map[[2]string]*Tool{}, map[*Tool]config.Effect{}, map[trace.Hash]map[string]bool{}}
	tools, err := storedTools(ctx, q, "")
	for _, t := range tools {
		b.tools[[2]string{t.Agent, t.Name}] = &t
		stored := t.Effect
		if t.decide(cfg.Agent(t.Agent).Tools[t.Name]); t.Effect != stored {
			b.dirty[&t] = stored
		}
	}
	return b, err
}

// edit applies a change to what is known of a tool, and decides again.
func (b *toolbox) edit(t *Tool, change func()) {
	if _, ok := b.dirty[t]; !ok {
		b.dirty[t] = t.Effect
	}
	change()
	t.decide(b.cfg.Agent(t.Agent).Tools[t.Name])
}

func (b *toolbox) tool(agent, name string) *Tool {
	t, ok := b.tools[[2]string{agent, name}]
	if !ok {
		t = &Tool{Agent: agent, Name: name}
		b.edit(t, func() { b.tools[[2]string{agent, name}] = t })
	}
	return t
}

func (b *toolbox) effects(agent string) func(string) config.Effect {
	return func(name string) config.Effect { return b.tool(agent, name).Effect }
}

// learn notes the tools that a run called, their annotations, and how it used those that nothing else places.
func (b *toolbox) learn(ctx context.Context, q store.Querier, r *Run) error {
	hints, read := b.hints[r.end.Tools]
	if !read {
		list, err := store.Message(ctx, q, r.end.Tools)
		if err != nil {
			return err
		}
		hints = readOnlyHints(list.Text())
		b.hints[r.end.Tools] = hints
	}
	for i, call := range r.Calls {
		t := b.tool(r.Agent, call.Name)
		if hint, ok := hints[call.Name]; ok && (t.readOnly == nil || *t.readOnly != hint) {
			b.edit(t, func() { t.readOnly = &hint })
		}
		if t.Basis == "use" && t.calls < toolSample {
			b.edit(t, func() {
				t.calls++
				if isLookup(r.Calls, i) {
					t.lookups++
				}
			})
		}
	}
	return nil
}

// save stores what was learnt. If a tool is now seen otherwise, its agent's failed runs are due again.
func (b *toolbox) save(ctx context.Context, tx *store.Tx) error {
	var errs []error
	for t, stored := range b.dirty {
		errs = append(errs, tx.Run(ctx, `INSERT OR REPLACE INTO tool_effect
			(agent, name, effect, read_only, calls, lookups) VALUES (?, ?, ?, ?, ?, ?)`,
			t.Agent, t.Name, string(t.Effect), t.readOnly, t.calls, t.lookups))
		if stored != "" && stored != t.Effect {
			errs = append(errs, tx.Run(ctx, "UPDATE run SET due = 1 WHERE agent = ? AND failed", t.Agent))
		}
	}
	clear(b.dirty)
	return errors.Join(errs...)
}
