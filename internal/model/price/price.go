// Package price turns a call's tokens into US dollars.
package price

import (
	"cmp"
	_ "embed"
	"regexp"
	"strconv"
	"strings"
	"sync"

	"whet/internal/config"
	"whet/internal/trace"
)

// Date is when the built-in list prices were taken.
const Date = "2026-12-25"

// Dollars per million tokens. The long_ prices hold for a whole call whose input exceeds long_above tokens.
//
//go:embed prices.csv
var csv string

type entry struct {
	usual, long config.Price
	longAbove   int64
}

var table = sync.OnceValue(func() map[string]entry {
	entries := map[string]entry{}
	for _, line := range strings.Fields(csv)[1:] {
		f := strings.Split(line, ",")
		above, _ := strconv.ParseInt(f[5], 10, 64) // empty where there is one price
		entries[f[0]] = entry{usual: parse(f[1:5]), longAbove: above, long: parse(f[6:10])}
	}
	return entries
})

func parse(fields []string) config.Price {
	var d [4]*config.Dollars
	for i, field := range fields {
		if f, err := strconv.ParseFloat(field, 64); err == nil {
			d[i] = new(config.Dollars(f))
		}
	}
	return config.Price{Input: d[0], Output: d[1], CacheRead: d[2], CacheWrite: d[3]}
}

// Cost returns what a call cost, or nil if the model's price or the call's counts are unknown. cfg may be nil.
func Cost(cfg *config.Config, model string, u trace.Usage) *float64 {
	if u.Input == nil || u.Output == nil || model == "" {
		return nil
	}
	p := lookUp(cfg, model, *u.Input)
	if p.Input == nil || p.Output == nil {
		return nil
	}
	none := new(int64)
	read, written := *cmp.Or(u.CacheRead, none), *cmp.Or(u.CacheWrite, none)
	at := func(tokens int64, price *config.Dollars) float64 {
		return float64(max(tokens, 0)) * float64(*cmp.Or(price, p.Input))
	}
	uncached := *u.Input - read - written
	return new((at(uncached, p.Input) + at(read, p.CacheRead) + at(written, p.CacheWrite) + at(*u.Output, p.Output)) / 1e6)
}

// lookUp never guesses from a family's name: a wrong price is worse than none.
func lookUp(cfg *config.Config, model string, input int64) config.Price {
	names := spellings(model)
	if cfg != nil && len(cfg.Prices) > 0 {
		for _, name := range names {
			if p, ok := cfg.Prices[name]; ok {
				return p
			}
		}
		for n := len(model); n >= 0; n-- {
			if p, ok := cfg.Prices[model[:n]+"*"]; ok {
				return p
			}
		}
	}
	for _, name := range names {
		e, ok := table()[name]
		switch {
		case ok && e.longAbove > 0 && input > e.longAbove:
			return e.long
		case ok:
			return e.usual
		}
	}
	return config.Price{}
}

var snapshot = regexp.MustCompile(`^[-@](\d{8}|\d{4}-\d\d-\d\d|00\d|latest)(-v\d(:\d)?)?$`)

// spellings returns the name as given, then without a gateway's prefix, then without a snapshot's date.
func spellings(model string) []string {
	bare := strings.ToLower(model[strings.LastIndexByte(model, '/')+1:])
	if at := strings.Index(bare, "claude-"); at >= 0 {
		bare = strings.ReplaceAll(bare[at:], ".", "-")
	}
	for i := range len(bare) - 1 { // two bytes rule most places out, which spares every call the pattern
		if (bare[i] == '-' || bare[i] == '@') && strings.IndexByte("02l", bare[i+1]) >= 0 && snapshot.MatchString(bare[i:]) {
			return []string{model, bare, bare[:i]}
		}
	}
	return []string{model, bare}
}
