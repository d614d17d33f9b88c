package sweep

import (
	"context"
	"errors"

	"whet/internal/store"
)

// Observations is what all sweeps so far have shown. Tokens per fix count only the attempts whose worker reported tokens.
type Observations struct {
	ByRule     []store.Row `json:"by_rule"`
	ByStrategy []store.Row `json:"by_strategy"`
	ByRound    []store.Row `json:"by_round"`
	// Trend has a row for each sweep, the oldest first.
	Trend []store.Row `json:"trend"`
}

// Observe reads the record of every sweep.
func Observe(ctx context.Context, q store.Querier) (o Observations, err error) {
	const measures = `count(*) AS attempts, sum(findings) AS findings, sum(fixed) AS fixed, round(1.0 * sum(fixed) / sum(findings), 2) AS fix_rate,
		CAST(round(1.0 * sum(tokens) / sum(iif(tokens IS NULL, 0, fixed))) AS INTEGER) AS tokens_per_fix `
	read := func(query string) []store.Row {
		rows, failure := store.Rows(ctx, q, query)
		err = errors.Join(err, failure)
		return rows
	}
	// An attempt's tokens are shared among its rules by their findings.
	o.ByRule = read("SELECT rule, " + measures + `FROM (SELECT rule, r.findings, r.fixed, 1.0 * tokens * r.findings / a.findings AS tokens
		FROM sweep_rule r JOIN sweep_attempt a ON a.id = attempt_id) GROUP BY rule ORDER BY findings DESC, rule`)
	o.ByStrategy = read("SELECT strategy, " + measures + "FROM sweep_attempt GROUP BY strategy ORDER BY attempts DESC")
	o.ByRound = read("SELECT round, " + measures + "FROM sweep_attempt GROUP BY round")
	o.Trend = read("SELECT sweep_id AS sweep, whet_time(min(at)) AS started_at, " + measures + "FROM sweep_attempt GROUP BY sweep_id ORDER BY min(at)")
	return o, err
}
