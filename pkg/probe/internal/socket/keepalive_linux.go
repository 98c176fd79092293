package socket

import (
	"net"
	"syscall"
)

func shortenKeepAlive(fd int, times net.KeepAliveConfig) {
	_ = syscall.SetsockoptInt(fd, syscall.IPPROTO_TCP, syscall.TCP_KEEPIDLE, int(times.Idle.Seconds()))
	_ = syscall.SetsockoptInt(fd, syscall.IPPROTO_TCP, syscall.TCP_KEEPINTVL, int(times.Interval.Seconds()))
	_ = syscall.SetsockoptInt(fd, syscall.IPPROTO_TCP, syscall.TCP_KEEPCNT, times.Count)
}
