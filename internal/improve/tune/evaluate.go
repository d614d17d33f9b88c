package tune

import (
	"context"
	"errors"
	"fmt"
	"os"
	"regexp"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"whet/internal/change"
	"whet/internal/redact"
	"whet/internal/shell"
	"whet/internal/store"
	"whet/internal/trace"
	"whet/internal/workspace"
)

func (t *Tuner) redactor() *redact.Redactor { return redact.New(t.Config.Redact) }

func (t *Tuner) runID(w Wanted) string {
	return trace.HashID(t.id, strconv.Itoa(w.Generation), strconv.Itoa(w.Slot))
}

func (t *Tuner) knowledgePath() string { return t.Dir.Path("run", "tune-"+t.Spec.study()+".txt") }

// evaluate makes the runs side by side. One that is already stored is not run again.
func (t *Tuner) evaluate(ctx context.Context, wanted []Wanted) ([]Run, error) {
	known, err := store.Column[string](ctx, t.Store, "SELECT text || char(10) FROM tune_knowledge WHERE agent = ? ORDER BY rowid", t.Spec.Agent)
	if err := errors.Join(err, workspace.WriteFile(t.knowledgePath(), []byte(strings.Join(known, "")))); err != nil {
		return nil, err
	}
	runs := make([]Run, len(wanted))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(t.Spec.Parallel)
	for i, w := range wanted {
		group.Go(func() (err error) {
			runs[i], err = t.runOnce(ctx, w)
			return err
		})
	}
	return runs, group.Wait()
}

// runOnce returns a run as it is stored, so that a resumed tuning sees the same.
func (t *Tuner) runOnce(ctx context.Context, w Wanted) (Run, error) {
	stored, err := t.runByID(ctx, t.runID(w))
	if err == nil && len(stored) == 0 {
		if err := t.run(ctx, w); err != nil {
			return Run{}, err
		}
		stored, err = t.runByID(ctx, t.runID(w))
	}
	if err != nil {
		return Run{}, err
	}
	if len(stored) == 0 {
		return Run{}, errors.New("a redaction pattern matches a gene's value, so its runs cannot be kept")
	}
	stored[0].Genome = w.Genome
	return stored[0], nil
}

// command runs one of the spec's commands with a genome, which reaches it as data only.
func (t *Tuner) command(ctx context.Context, line string, g Genome, seed int64) (shell.Exit, error) {
	genome := t.Spec.Space.JSON(g)
	env := append(os.Environ(), "WHET_DIR="+string(t.Dir), "WHET_AGENT="+t.Spec.Agent, "WHET_GENOME="+genome,
		"WHET_SEED="+strconv.FormatInt(seed, 10), "WHET_KNOWLEDGE="+t.knowledgePath())
	for name, value := range g {
		env = append(env, "WHET_GENE_"+strings.ToUpper(name)+"="+strings.ReplaceAll(value, "\x00", ""))
	}
	return shell.Job{Args: shell.Line(line), Dir: t.Spec.Dir, Env: env, Stdin: genome + "\n", Timeout: time.Duration(t.Spec.Timeout)}.Run(ctx)
}

func (t *Tuner) run(ctx context.Context, w Wanted) error {
	result, err := t.command(ctx, t.Spec.Command, w.Genome, w.Seed)
	if err != nil {
		return err
	}
	var fitness *float64
	failure := result.Failure()
	if failure == "" {
		if value, err := t.Spec.fitness(result.Stdout); err != nil {
			failure = err.Error()
		} else {
			fitness = &value
		}
	}
	id, genome := t.runID(w), t.redactor().String(t.Spec.Space.JSON(w.Genome))
	rows := t.Rows(trace.Conversation{ID: id, Agent: t.Spec.Agent, Source: Stage, Meta: trace.Meta("").With("tuning", t.id).With("genome", genome)}, result)
	ctx = context.WithoutCancel(ctx) // the run has been paid for
	return t.Store.Update(ctx, func(tx *store.Tx) error {
		if _, err := tx.Put(ctx, rows); err != nil {
			return err
		}
		return tx.Run(ctx, `INSERT INTO tune_run (id, tuning_id, at, generation, purpose, genome, seed, fitness,
			failure) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)`, id, t.id, result.Started.UnixMilli(), w.Generation,
			string(w.Purpose), genome, w.Seed, fitness, t.redactor().String(failure))
	})
}

var knowledgeLine = regexp.MustCompile(`(?m)^KNOWLEDGE \| *(.*\S)`)

// explore runs the exploration pass. Only it adds knowledge, so that all runs of a tuning know the same.
func (t *Tuner) explore(ctx context.Context) error {
	if t.Spec.Explore == "" {
		return nil
	}
	result, err := t.command(ctx, t.Spec.Explore, t.engine.State.Start, int64(t.engine.State.Seed))
	if err != nil {
		return err
	}
	if failure := result.Failure(); failure != "" {
		return errors.New("the exploration pass failed: " + failure)
	}
	id := trace.HashID(t.id, "explore")
	rows := t.Rows(trace.Conversation{ID: id, Agent: t.Spec.Agent, Source: Stage}, result)
	var found []string
	err = t.Store.Update(ctx, func(tx *store.Tx) error {
		_, err := tx.Put(ctx, rows)
		for _, m := range knowledgeLine.FindAllStringSubmatch(t.redactor().String(result.Stdout), -1) {
			n, insertErr := tx.Exec(ctx, `INSERT OR IGNORE INTO tune_knowledge (agent, text, conversation_id)
				VALUES (?, ?, ?)`, t.Spec.Agent, m[1], id)
			err = errors.Join(err, insertErr)
			if n > 0 {
				found = append(found, m[1])
			}
		}
		if err == nil && len(found) > 0 { // tuning runs read it at once, and the agent in production once it is approved
			_, _, err = change.Propose(ctx, tx, trace.Change{Agent: t.Spec.Agent, Kind: trace.ChangeKnowledge, Name: "exploration",
				Text: strings.Join(found, "\n"), Author: Stage, Rationale: "Found by the exploration pass."}, id)
		}
		return err
	})
	t.Say(fmt.Sprintf("Exploration found %s.", trace.Count(len(found), "new fact")))
	return err
}
