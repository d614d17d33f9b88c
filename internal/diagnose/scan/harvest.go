package scan

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"whet/internal/detect"
	"whet/internal/shell"
	"whet/internal/store"
	"whet/internal/trace"
)

const (
	// maxReadings is how many of the latest heartbeats, and readings of each metric, are judged.
	maxReadings = 200
	// harvestEvery is the interval of a harvester that names none.
	harvestEvery = 5 * time.Minute
	// ofKind repeats the condition of the index event_declared, so that the index applies.
	ofKind       = "WHERE lower(kind) IN ('heartbeat', 'metric', 'run_start', 'exit') AND agent = ? AND lower(kind) = ? "
	latestEvents = "SELECT id FROM event " + ofKind + "ORDER BY at DESC, ord DESC LIMIT ?"
)

// Harvest looks at what whet.yaml declares for looping agents: heartbeats, metrics, a repository and commands.
func (sc Scanner) Harvest(ctx context.Context, now time.Time) error {
	var errs []error
	for _, name := range slices.Sorted(maps.Keys(sc.Config.Agents)) {
		settings := sc.Config.Agent(name)
		if settings.Heartbeat == 0 && settings.Repository == "" && len(settings.Metrics)+len(settings.Harvesters) == 0 {
			continue
		}
		if err := sc.harvest(ctx, detect.Harvest{Agent: name, Settings: settings, Now: now.UTC()}); err != nil {
			errs = append(errs, fmt.Errorf("agent %s: %w", name, err))
		}
	}
	return errors.Join(errs...)
}

func (sc Scanner) harvest(ctx context.Context, h detect.Harvest) error {
	if err := sc.readEvents(ctx, &h); err != nil {
		return err
	}
	// A repository or a command that fails does not hold up the rest.
	outside := errors.Join(sc.readRepository(ctx, &h), sc.runHarvesters(ctx, &h))
	signals := detect.RunHarvest(h)
	// A heartbeat that was delivered late shows that a firing was stale.
	var stale []string
	if len(h.Heartbeats) > 1 {
		var err error
		if stale, err = sc.staleFirings(ctx, h); err != nil {
			return err
		}
	}
	stored, err := store.Column[string](ctx, sc.Store, "SELECT id FROM signal WHERE id IN (SELECT value FROM json_each(?))", ids(signals))
	signals = slices.DeleteFunc(signals, func(s trace.Signal) bool { return slices.Contains(stored, s.ID) })
	if err != nil || len(signals)+len(stale)+len(h.Output) == 0 {
		return errors.Join(err, outside)
	}
	return errors.Join(outside, sc.Store.Update(ctx, func(tx *store.Tx) error {
		errs := []error{put(ctx, tx, signals), tx.Run(ctx, "DELETE FROM signal WHERE id IN (SELECT value FROM json_each(?))", store.List(stale))}
		for name := range h.Output {
			errs = append(errs, tx.SetLastRun(ctx, harvesterJob(h.Agent, name), h.Now))
		}
		return errors.Join(errs...)
	}))
}

func (sc Scanner) staleFirings(ctx context.Context, h detect.Harvest) ([]string, error) {
	var met []string
	for i, beat := range h.Heartbeats[:len(h.Heartbeats)-1] {
		met = append(met, fmt.Sprintf(`["%s",%d]`, detect.SilenceID(h.Agent, beat), h.Heartbeats[i+1].At.UnixMilli()))
	}
	return store.Column[string](ctx, sc.Store, "SELECT s.id FROM json_each(?) j CROSS JOIN signal s ON s.id = j.value ->> 0 WHERE s.at >= j.value ->> 1", "["+strings.Join(met, ",")+"]")
}

func (sc Scanner) readEvents(ctx context.Context, h *detect.Harvest) error {
	latest, err := store.Conversations(ctx, sc.Store,
		store.ConversationFilter{Agent: h.Agent, Order: store.Latest, Limit: 1})
	if len(latest) > 0 {
		h.Latest = latest[0]
	}
	if err == nil && h.Settings.Heartbeat != 0 {
		h.Heartbeats, err = store.Pick(ctx, sc.Store, store.Events, latestEvents, h.Agent, "heartbeat", maxReadings)
		slices.Reverse(h.Heartbeats)
	}
	if err != nil || len(h.Settings.Metrics) == 0 {
		return err
	}
	readings, err := store.Pick(ctx, sc.Store, store.Events, latestEvents, h.Agent, "metric", 10*maxReadings)
	h.Readings = map[string][]trace.Event{}
	for _, e := range slices.Backward(readings) {
		if name, value, ok := strings.Cut(e.Text, "="); ok { // a line such as `METRIC | users=3`
			e.Meta = e.Meta.With("name", strings.TrimSpace(name)).With("value", strings.TrimSpace(value))
		}
		h.Readings[e.Meta.Get("name")] = append(h.Readings[e.Meta.Get("name")], e)
	}
	return err
}

func (sc Scanner) readRepository(ctx context.Context, h *detect.Harvest) error {
	folder := h.Settings.Repository
	if folder == "" || h.Latest.ID == "" {
		return nil
	}
	if !filepath.IsAbs(folder) {
		folder = filepath.Join(filepath.Dir(string(sc.Dir)), folder)
	}
	out, err := exec.CommandContext(ctx, "git", "-C", folder, "log", "-1", "--all", "--no-show-signature", "--format=%H %ct").CombinedOutput()
	if err != nil {
		return fmt.Errorf("read the repository %s; check `repository` in whet.yaml: %w: %s", folder, err, trace.OneLine(string(out)))
	}
	var seconds int64
	if _, err := fmt.Sscan(string(out), &h.Commit, &seconds); err == nil { // a new repository prints nothing
		h.CommittedAt = time.Unix(seconds, 0)
	}
	return nil
}

func harvesterJob(agent, name string) store.Job {
	return store.Job("harvester/" + trace.HashID(agent, name))
}

func (sc Scanner) runHarvesters(ctx context.Context, h *detect.Harvest) error {
	h.Output = map[string]string{}
	if h.Settings.Detectors[trace.KindHarvested].Off {
		return nil
	}
	var errs []error
	for name, harvester := range h.Settings.Harvesters {
		last, err := store.LastRun(ctx, sc.Store, harvesterJob(h.Agent, name))
		if err != nil {
			return err
		}
		// It is due after its interval and, unless it has one of its own, after each run.
		ranSince, err := store.Value[bool](ctx, sc.Store, "SELECT EXISTS (SELECT 1 FROM event "+ofKind+"AND at > ?)",
			h.Agent, "exit", last.UnixMilli())
		if err != nil {
			return err
		}
		due := h.Now.Sub(last) >= cmp.Or(time.Duration(harvester.Every), harvestEvery) ||
			ranSince && harvester.Every == 0
		if !due {
			continue
		}
		result, err := shell.Run(ctx, shell.Script{Text: harvester.Command, Workspace: string(sc.Dir), Agent: h.Agent,
			Dir: filepath.Dir(string(sc.Dir)), Timeout: time.Duration(harvester.Timeout)})
		h.Output[name] = sc.Redactor.String(result.Stdout)
		// Like grep, a check may exit with 1 in silence when it finds nothing.
		if err == nil && result.Code != 0 && result.Stdout == "" && (result.Code > 1 || result.Stderr != "") {
			err = fmt.Errorf("exit code %d: %s", result.Code, trace.Clip(trace.OneLine(sc.Redactor.String(result.Stderr)), 300))
		}
		if err != nil {
			errs = append(errs, fmt.Errorf("the harvester %s failed; check its command in whet.yaml: %w", name, err))
		}
	}
	return errors.Join(errs...)
}
