package llm

import (
	"context"
	"fmt"
	"strings"
	"time"

	"whet/internal/config"
	"whet/internal/store"
	"whet/internal/trace"
)

// BudgetUsed says in words how much of each limit is used.
func BudgetUsed(ctx context.Context, q store.Querier, budget config.Budget) (string, error) {
	spent, err := SpentBy(ctx, q, time.Now())
	var parts []string
	b := budget.InForce()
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
