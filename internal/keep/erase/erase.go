// Package erase deletes conversations with all that was derived from them.
//
// It reads the schema instead of listing tables: a row belongs to the conversation in its
// conversation_id, and a blob is kept while its hash is in any BLOB column. So a new table is covered as it is.
package erase

import (
	"context"
	"errors"
	"slices"

	"whet/internal/store"
)

type column struct{ table, name string }

// selectColumns opens a statement on the columns c of the tables t.
const selectColumns = `SELECT t.name, c.name FROM pragma_table_list t, pragma_table_info(t.name) c
	WHERE t.schema = 'main' AND t.type = 'table' AND `

func columns(ctx context.Context, q store.Querier, statement string) ([]column, error) {
	return store.All(ctx, q, func(c *column) []any { return []any{&c.table, &c.name} }, statement)
}

// doomed ends a condition on a conversation's id. Its parameter is the list of those to erase.
const doomed = " IN (SELECT value FROM json_each(?))"

// kept are the tables whose rows outlive their conversation: they hold counts and links, and no text of it.
var kept = []string{"trial_entry", "change_source", "pattern_key", "tune_knowledge"}

// conversations deletes the rows of conversations. Their text stays until collectBlobs.
func conversations(ctx context.Context, tx *store.Tx, ids []string) error {
	list := store.List(ids)
	turns := " IN (SELECT id FROM turn WHERE conversation_id" + doomed + ")"
	errs := []error{
		tx.Run(ctx, "UPDATE ledger SET sent = NULL WHERE id IN (SELECT ledger_id FROM ledger_turn WHERE turn_id"+turns+")", list),
		tx.Run(ctx, "DELETE FROM ledger_turn WHERE turn_id"+turns, list),
		// These two have no index by conversation.
		tx.Run(ctx, "DELETE FROM tool_call WHERE turn_id"+turns, list),
		tx.Run(ctx, "DELETE FROM call WHERE turn_id"+turns, list),
		tx.Run(ctx, "DELETE FROM trial_entry WHERE failed IS NULL AND conversation_id"+doomed, list),
	}
	// Triggers on conversation follow link tables to what was derived from it, so the links must still be there.
	errs = append(errs, tx.Run(ctx, "DELETE FROM signal WHERE conversation_id"+doomed, list),
		tx.Run(ctx, "DELETE FROM conversation WHERE id"+doomed, list))
	owned, err := columns(ctx, tx, selectColumns+"c.name = 'conversation_id' AND t.name NOT IN ('call', 'tool_call')")
	for _, c := range owned {
		if !slices.Contains(kept, c.table) {
			errs = append(errs, tx.Run(ctx, `DELETE FROM "`+c.table+`" WHERE conversation_id`+doomed, list))
		}
	}
	return errors.Join(append(errs, err)...)
}
