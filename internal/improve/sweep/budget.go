package sweep

// Budget stops new attempts once one of its limits, where set, is reached in this run.
type Budget struct {
	Attempts int
	Tokens   int64
	USD      float64
}

// add counts what an attempt is known to have used.
func (b *Budget) add(a *Attempt) {
	if tokens := a.tokens(); tokens != nil {
		b.Tokens += *tokens
	}
	if a.CostUSD != nil {
		b.USD += *a.CostUSD
	}
}

func (b *Budget) reachedBy(spent Budget) bool {
	return b.Attempts > 0 && spent.Attempts >= b.Attempts || b.Tokens > 0 && spent.Tokens >= b.Tokens || b.USD > 0 && spent.USD >= b.USD
}

// blindTo reports whether a worker ran to its end without reporting what the budget limits.
func (b *Budget) blindTo(a *Attempt) bool {
	return a.Run.Code == 0 && !a.Run.TimedOut && (b.USD > 0 && a.CostUSD == nil || b.Tokens > 0 && a.tokens() == nil)
}
