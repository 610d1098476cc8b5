package kafka

import (
	"fmt"
	"io"
	"net"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
)

func TestABrokenConnectionIsNoFaultOfTheQuery(t *testing.T) {
	for cause, own := range map[error]bool{
		io.EOF: false, io.ErrUnexpectedEOF: false, net.ErrClosed: false, kerr.ProducerFenced: false,
		kerr.MessageTooLarge: true, kerr.TopicAuthorizationFailed: true,
	} {
		require.Equal(t, own, ownFault(fmt.Errorf("writing: %w", cause)), cause)
	}
}
