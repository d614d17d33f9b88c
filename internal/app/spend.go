package app

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"whet/internal/llm"
	"whet/internal/store"
	"whet/internal/trace"
)

// Costs is what Whet's own model calls have come to. A cost is nil if that of any call is unknown.
type Costs struct {
	Calls  int `json:"calls"`
	Failed int `json:"failed_calls"`
	// Cycles counts the cycles and commands that made a call.
	Cycles      int      `json:"cycles"`
	CostUSD     *float64 `json:"cost_usd"`
	PerCycleUSD *float64 `json:"cost_per_cycle_usd"`
	// PerChangeUSD is over the changes that Whet proposed and that were ever applied.
	PerChangeUSD *float64 `json:"cost_per_applied_change_usd"`
	TurnsSent    int      `json:"turns_sent"`
	ShareSent    float64  `json:"share_of_turns_sent"`
	// Budget says in words how much of each limit is used.
	Budget string `json:"budget"`
}

func (a *App) spend(ctx context.Context) (Costs, error) {
	s, err := store.One(ctx, a.Store, func(s *Costs) []any {
		return []any{&s.Calls, &s.Failed, &s.Cycles, &s.CostUSD, &s.PerCycleUSD, &s.PerChangeUSD, &s.TurnsSent, &s.ShareSent}
	}, `SELECT calls, failed, cycles, cost, cost / cycles,
			cost / (SELECT count(DISTINCT id) FROM change JOIN version_entry ON change_id = id WHERE author NOT IN ('operator', 'file')),
			sent, iif(sent = 0, 0, 1.0 * sent / (SELECT count(*) FROM turn))
		FROM (SELECT count(*) AS calls, ifnull(sum(outcome <> 'ok'), 0) AS failed, count(DISTINCT cycle_id) AS cycles,
			iif(count(cost_usd) = count(*), total(cost_usd), NULL) AS cost,
			(SELECT count(DISTINCT turn_id) FROM ledger_turn JOIN turn ON id = turn_id) AS sent FROM ledger)`)
	var budgetErr error
	s.Budget, budgetErr = a.budget(ctx)
	return s, errors.Join(err, budgetErr)
}

func (a *App) budget(ctx context.Context) (string, error) {
	spent, err := llm.SpentBy(ctx, a.Store, time.Now())
	var parts []string
	b := a.Config().Budget.InForce()
	if b.MonthlyUSD != nil {
		parts = append(parts, fmt.Sprintf("$%.2f of $%g this month", spent.MonthUSD, *b.MonthlyUSD))
	}
	if b.DailyCalls != nil {
		parts = append(parts, trace.Number(spent.DayCalls)+" of "+trace.Count(*b.DailyCalls, "call")+" today")
	}
	if b.DailyTokens != nil {
		parts = append(parts, trace.Number(spent.DayTokens)+" of "+trace.Count(*b.DailyTokens, "token")+" today")
	}
	return strings.Join(parts, ", "), err
}
