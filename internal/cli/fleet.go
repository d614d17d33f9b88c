package cli

import (
	"cmp"
	"context"
	"log/slog"
	"net/http"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"whet/internal/api"
	"whet/internal/app"
	"whet/internal/fleet"
	"whet/internal/server"
)

func init() { register(groupKeep, fleetCommand) }

// fleetFlags are those of a fleet's roles.
type fleetFlags struct {
	*session
	kafka       fleet.Kafka
	keep, every time.Duration
	partitions  int32
	sample      float64
}

func fleetCommand(s *session) *cobra.Command {
	f := &fleetFlags{session: s, kafka: fleet.Kafka{Password: os.Getenv("WHET_KAFKA_PASSWORD")}}
	cmd := &cobra.Command{
		Use:     "fleet",
		Short:   "Run the loop across machines, on Kafka",
		Long:    "Run the loop across machines, on Kafka. Each process needs a workspace of its own, and all the same whet.yaml.",
		Example: "  whet fleet topics --brokers kafka-1:9092,kafka-2:9092",
		Args:    cobra.NoArgs,
		RunE:    func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	flags := cmd.PersistentFlags()
	flags.StringSliceVar(&f.kafka.Brokers, "brokers", []string{"127.0.0.1:9092"}, "Kafka's brokers")
	flags.StringVar(&f.kafka.Prefix, "prefix", fleet.DefaultPrefix, "what the names of topics and groups start with")
	flags.BoolVar(&f.kafka.TLS, "tls", false, "connect with TLS")
	flags.StringVar(&f.kafka.CA, "tls-ca", "", "a PEM file of the authorities to trust; implies --tls")
	flags.StringVar(&f.kafka.Cert, "tls-cert", "", "a PEM file with the client's certificate; implies --tls")
	flags.StringVar(&f.kafka.Key, "tls-key", "", "a PEM file with its key")
	flags.StringVar(&f.kafka.SASL, "sasl", "", "plain, scram-sha-256 or scram-sha-512; the password is in WHET_KAFKA_PASSWORD")
	flags.StringVar(&f.kafka.User, "sasl-user", "", "the SASL user")
	cmd.AddCommand(f.topics(), f.gateway(), f.worker(), f.archive(), f.control(), f.flinkSQL())
	for _, role := range cmd.Commands() {
		if role.PreRunE == nil {
			role.PreRunE = f.check
		}
	}
	return cmd
}

// check refuses flags that would otherwise be ignored, or fail far from their cause.
func (f *fleetFlags) check(*cobra.Command, []string) error {
	switch k := f.kafka; {
	case len(k.Brokers) == 0:
		return usagef("name at least one broker with --brokers")
	case (k.SASL == "") != (k.User == ""):
		return usagef("give --sasl and --sasl-user together")
	case k.Key != "" && k.Cert == "":
		return usagef("--tls-key needs --tls-cert")
	case f.keep <= 0:
		return usagef("--keep must be above 0, such as 3h")
	case f.every <= 0:
		return usagef("--every must be above 0, such as 1m")
	case f.partitions < 1:
		return usagef("--partitions must be 1 or more")
	case !(f.sample >= 0 && f.sample <= 1):
		return usagef("--sample is a share from 0 to 1, such as 0.02")
	}
	return nil
}

func (f *fleetFlags) addKeep(cmd *cobra.Command) *cobra.Command {
	cmd.Flags().DurationVar(&f.keep, "keep", 3*time.Hour, "how long this workspace remembers a conversation that it has passed on")
	return cmd
}

func (f *fleetFlags) log() *slog.Logger {
	if f.json {
		return slog.New(slog.NewJSONHandler(f.notes.w, nil))
	}
	return slog.New(slog.NewTextHandler(f.notes.w, nil))
}

func (f *fleetFlags) topics() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "topics",
		Short:   "Create the topics that are missing",
		Example: "  whet fleet topics --partitions 64",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			topics, err := f.kafka.CreateTopics(cmd.Context(), f.partitions)
			if err == nil && f.json {
				return f.out.json(topics)
			}
			for _, t := range topics {
				state := "exists"
				if t.Created {
					state = "created"
				}
				f.out.line("%-7s  %s", state, t.Name)
			}
			return err
		},
	}
	cmd.Flags().Int32Var(&f.partitions, "partitions", 12, "of the raw and the alerts topics; no more workers than this can share the load")
	return cmd
}

// serving returns a command that listens as `serve` does, and then calls run.
func (f *fleetFlags) serving(cmd *cobra.Command,
	run func(context.Context, *server.Server, fleet.Node) error) *cobra.Command {
	var flags serveFlags
	flags.addTo(cmd)
	cmd.PreRunE = func(cmd *cobra.Command, args []string) error { return cmp.Or(f.check(cmd, args), flags.check()) }
	cmd.Args, cmd.RunE = cobra.NoArgs, f.writing(func(ctx context.Context, a *app.App, _ []string) error {
		srv, err := f.listen(ctx, a, flags)
		if err != nil {
			return err
		}
		defer srv.Close()
		return run(ctx, srv, server.Node(a, f.kafka, srv.Log))
	})
	return cmd
}

func (f *fleetFlags) gateway() *cobra.Command {
	cmd := &cobra.Command{Use: "gateway", Short: "Run the proxy and the ingest routes, and publish what they record", Example: "  whet fleet gateway --listen :7477"}
	return f.addKeep(f.serving(cmd, func(ctx context.Context, srv *server.Server, node fleet.Node) error {
		return srv.Gateway(ctx, node, f.keep, func(ctx context.Context) error {
			if !f.json {
				f.out.line("Proxy  %s/proxy/AGENT/UPSTREAM", srv.URL)
			} else if err := f.out.json(map[string]string{"url": srv.URL}); err != nil {
				return err
			}
			router := api.New(srv)
			return srv.Run(ctx, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				if strings.HasPrefix(r.URL.Path, "/api/v1/changes") {
					http.Error(w, "changes are decided on the control node", http.StatusNotFound)
					return
				}
				router.ServeHTTP(w, r)
			}))
		})
	}))
}

func (f *fleetFlags) control() *cobra.Command {
	cmd := &cobra.Command{Use: "control", Short: "Run the ordinary server on what the workers pass on, and publish its versions", Example: "  whet fleet control"}
	return f.serving(cmd, func(ctx context.Context, srv *server.Server, node fleet.Node) error {
		return server.Beside(ctx, node.Control, func(ctx context.Context) error { return f.serve(ctx, srv) })
	})
}

func (f *fleetFlags) worker() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "detect",
		Short:   "Run a worker that detects failures and counts trials",
		Example: "  whet --dir /var/lib/whet-detect fleet detect --sample 0.01",
		Args:    cobra.NoArgs,
		RunE: f.writing(func(ctx context.Context, a *app.App, _ []string) error {
			return server.Shedding(ctx, a, f.log(), f.keep, fleet.PublishedCursor, func(ctx context.Context) error {
				return server.Node(a, f.kafka, f.log()).Detect(ctx, f.sample, f.keep)
			})
		}),
	}
	cmd.Flags().Float64Var(&f.sample, "sample", 0.02, "the share of healthy conversations that the control node gets")
	return f.addKeep(cmd)
}

func (f *fleetFlags) archive() *cobra.Command {
	var out string
	cmd := &cobra.Command{
		Use:     "archive --out DIR",
		Short:   "Run a worker that writes Parquet and JSONL, by agent and date",
		Example: "  whet --dir /var/lib/whet-archive fleet archive --out /mnt/archive",
		Args:    cobra.NoArgs,
		PreRunE: func(cmd *cobra.Command, args []string) error {
			if err := f.check(cmd, args); err != nil || out != "" {
				return err
			}
			return usagef("name the archive's folder with --out")
		},
		RunE: f.writing(func(ctx context.Context, a *app.App, _ []string) error {
			return server.Shedding(ctx, a, f.log(), f.keep, fleet.ArchivedCursor, func(ctx context.Context) error {
				return server.Node(a, f.kafka, f.log()).Archive(ctx, out, f.every, f.keep)
			})
		}),
	}
	cmd.Flags().StringVar(&out, "out", "", "the archive's folder, which workers may share")
	cmd.Flags().DurationVar(&f.every, "every", time.Minute, "how often files are written")
	return f.addKeep(cmd)
}

func (f *fleetFlags) flinkSQL() *cobra.Command {
	return &cobra.Command{
		Use:     "flink-sql",
		Short:   "Print Flink SQL for stuck loops and token spikes, with the thresholds in whet.yaml",
		Example: "  whet fleet flink-sql > whet.sql && sql-client.sh -f whet.sql",
		Args:    cobra.NoArgs,
		RunE: f.reading(func(_ context.Context, a *app.App, _ []string) error {
			var sql strings.Builder
			if err := fleet.FlinkSQL(&sql, f.kafka, a.Config()); err != nil {
				return err
			}
			if f.json {
				return f.out.json(map[string]string{"sql": sql.String()})
			}
			f.out.raw(sql.String())
			return nil
		}),
	}
}
