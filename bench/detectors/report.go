package main

import (
	"context"
	"errors"
	"fmt"

	"whet/internal/store"
)

// print runs a query whose rows are one column of text.
func (s *set) print(ctx context.Context, query string, args ...any) error {
	lines, err := store.Column[string](ctx, s.Store, query, args...)
	for _, line := range lines {
		fmt.Println(line)
	}
	return err
}

func (s *set) report(ctx context.Context) error {
	errs := []error{
		s.print(ctx, `SELECT format('%-18s %-8s %4d signals in %3d conversations', kind, severity, count(*), count(DISTINCT conversation_id))
			FROM signal GROUP BY kind, severity`),
		s.print(ctx, `SELECT format('reward %d: %d of %d conversations have a warning (%.0f%%)', outcome, sum(warned), count(*), 100 * avg(warned))
			FROM (SELECT outcome, EXISTS (SELECT 1 FROM signal WHERE conversation_id = c.id AND severity <> 'info'
				AND source = 'detector') AS warned FROM conversation c)
			WHERE outcome IS NOT NULL GROUP BY outcome`),
	}
	if len(s.labelled) > 0 {
		errs = append(errs, s.print(ctx, `SELECT format('%d of %d labelled steps have a warning; %d of %d warned steps are labelled (%.0f%%, and %.0f%% of all steps are)',
				sum(labelled AND warned), sum(labelled), sum(labelled AND warned), sum(warned), 100.0 * sum(labelled AND warned) / sum(warned), 100 * avg(labelled))
			FROM (SELECT id IN (SELECT value FROM json_each(?)) AS labelled, id IN (SELECT call_id FROM signal
				WHERE severity <> 'info' AND source = 'detector') AS warned
				FROM call WHERE conversation_id IN (SELECT value FROM json_each(?)))`, store.List(s.labelled), store.List(s.judged)))
	}
	if *sample > 0 {
		errs = append(errs,
			s.print(ctx, "SELECT format('pattern %3d  %s', signals, title) FROM patterns ORDER BY score DESC LIMIT 20"),
			s.print(ctx, `SELECT format('signal %s: %s', kind, replace(substr(evidence, 1, 220), char(10), ' '))
				FROM (SELECT *, row_number() OVER (PARTITION BY kind ORDER BY id) AS nth FROM signals) WHERE nth <= ?`, *sample))
	}
	return errors.Join(errs...)
}
