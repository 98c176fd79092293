//go:build !linux

package socket

import "net"

// shortenKeepAlive leaves the system's own times.
func shortenKeepAlive(int, net.KeepAliveConfig) {}
