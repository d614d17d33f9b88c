package store

import (
	"math/rand/v2"
	"path/filepath"
	"testing"
)

func TestRollupsEqualARecount(t *testing.T) {
	ctx, random := t.Context(), rand.New(rand.NewPCG(1, 2))
	st, err := Open(ctx, filepath.Join(t.TempDir(), "whet.db"))
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = st.Close() }()
	// In each, ?1 picks a conversation, ?2 a signal and ?3 anything else.
	const severity = "iif(?3 % 3, 'warning', 'info')"
	edits := []string{
		`INSERT OR IGNORE INTO conversation (id, agent, key, user, source, stream, started_at, ended_at, untimed,
			signed, outcome, meta, seq) VALUES (?1, ?1 % 2, '', '', '', '', 0, ?3 * 1800000, 0, 0, NULL, '', 0)`,
		"UPDATE conversation SET ended_at = ?3 * 1800000 WHERE id = ?1",
		"DELETE FROM conversation WHERE id = ?1 AND ?3 < 3",
		`INSERT OR IGNORE INTO signal (id, agent, conversation_id, turn_id, call_id, tool_call_id, pattern_id, at,
			source, kind, severity, evidence, detail, seq)
			VALUES (?2, '', ?1, '', '', '', iif(?3 % 2, 'p', ''), ?3 * 1800000, '', '',
			` + severity + ", NULL, NULL, 0)",
		"UPDATE signal SET severity = " + severity + " WHERE id = ?2",
		"UPDATE signal SET pattern_id = ?3 % 3 WHERE id = ?2",
		"DELETE FROM signal WHERE id = ?2 AND ?3 < 4",
	}
	differs := func(a, b string) string {
		return "EXISTS (" + a + " EXCEPT " + b + ") OR EXISTS (" + b + " EXCEPT " + a + ")"
	}
	check := "SELECT " + differs("SELECT * FROM agent_hour WHERE conversations OR failed", `SELECT agent, ended_at / 3600000, count(*),
		sum(EXISTS (SELECT 1 FROM signal WHERE conversation_id = c.id AND severity <> 'info')) FROM conversation c GROUP BY 1, 2`) + " OR " +
		differs("SELECT * FROM pattern_hour WHERE signals", "SELECT pattern_id, at / 3600000, count(*) FROM signal WHERE pattern_id <> '' GROUP BY 1, 2")
	err = st.Update(ctx, func(tx *Tx) error {
		for range 600 {
			edit := edits[random.IntN(len(edits))]
			if err := tx.Run(ctx, edit, random.IntN(6), random.IntN(12), random.IntN(8)); err != nil {
				return err
			}
			if wrong, err := Value[bool](ctx, tx, check); wrong || err != nil {
				t.Errorf("the rollups are wrong after %s", edit)
				return err
			}
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
}
