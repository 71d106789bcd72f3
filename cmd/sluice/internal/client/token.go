package client

import (
	"net/http"

	"github.com/spf13/cobra"

	"github.com/sluice/sluice/cmd/internal/program"
)

func newTokenCommand() *cobra.Command {
	var port adminPort
	command := &cobra.Command{
		Use:     "token",
		Short:   "Manage the key that signs tokens",
		Example: "  sluice token rotate --end-tokens",
	}
	port.addFlags(command)
	var asked struct {
		EndTokens bool `json:"end_tokens"`
	}
	rotate := &cobra.Command{
		Use:   "rotate",
		Short: "Sign new tokens with a new key",
		Long:  "Sign new tokens with a new key. That also happens by itself every hour. Tokens already issued last until they expire.",
		Example: `  sluice token rotate
  sluice token rotate --end-tokens`,
		Args: program.Arguments(),
		RunE: func(command *cobra.Command, _ []string) error {
			if _, err := sendJSON[struct{}](command.Context(), &port, http.MethodPost, "/v1/token-key/rotate", asked); err != nil {
				return err
			}
			done := changes{{"key", "rotated"}}
			if asked.EndTokens {
				done = append(done, change{"tokens", "ended"})
			}
			return port.print(command.OutOrStdout(), done)
		},
	}
	rotate.Flags().BoolVar(&asked.EndTokens, "end-tokens", false, "also end every token issued so far, and the connections that logged in with one")
	command.AddCommand(rotate)
	return command
}
