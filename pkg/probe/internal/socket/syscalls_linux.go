//go:build !386

package socket

import (
	"encoding/binary"
	"net/netip"
	"syscall"
	"unsafe"
)

// These calls are made raw, behind the Go runtime's back. It takes any other call
// for one that may block, so it rouses its monitor thread, which hands the processor
// to a second thread if the call is slow, as those that send a packet are. Nothing
// blocks on a non-blocking socket, so all those wake-ups are waste.

func newSocket(ipv6 bool) (uintptr, syscall.Errno) {
	family := uintptr(syscall.AF_INET)
	if ipv6 {
		family = syscall.AF_INET6
	}
	fd, _, errno := syscall.RawSyscall(syscall.SYS_SOCKET, family, syscall.SOCK_STREAM|syscall.SOCK_NONBLOCK|syscall.SOCK_CLOEXEC, 0)
	return fd, errno
}

// connect starts a connection. Given the zero address, it drops the one that the
// socket has and returns the socket to its first state.
func connect(fd uintptr, to netip.AddrPort) syscall.Errno {
	var address [syscall.SizeofSockaddrInet6]byte // or, in its first half, a sockaddr_in
	switch ip := to.Addr(); {
	case ip.Is4():
		binary.NativeEndian.PutUint16(address[:], syscall.AF_INET)
		*(*[4]byte)(address[4:]) = ip.As4()
	case ip.Is6():
		binary.NativeEndian.PutUint16(address[:], syscall.AF_INET6)
		*(*[16]byte)(address[8:]) = ip.As16()
	}
	binary.BigEndian.PutUint16(address[2:], to.Port())
	_, _, errno := syscall.RawSyscall(syscall.SYS_CONNECT, fd, uintptr(unsafe.Pointer(&address)), uintptr(len(address)))
	return errno
}

// send gives EAGAIN while the socket is connecting and the cause if that failed,
// even when p is empty.
func send(fd uintptr, p []byte) (int, syscall.Errno) {
	n, _, errno := syscall.RawSyscall6(syscall.SYS_SENDTO, fd, uintptr(unsafe.Pointer(unsafe.SliceData(p))), uintptr(len(p)), syscall.MSG_NOSIGNAL, 0, 0)
	if errno != 0 {
		return 0, errno
	}
	return int(n), 0
}

func receive(fd uintptr, p []byte) (int, syscall.Errno) {
	n, _, errno := syscall.RawSyscall6(syscall.SYS_RECVFROM, fd, uintptr(unsafe.Pointer(unsafe.SliceData(p))), uintptr(len(p)), 0, 0, 0)
	if errno != 0 {
		return 0, errno
	}
	return int(n), 0
}

// sendFIN ignores errors: the peer may have gone already.
func sendFIN(fd uintptr) { _, _, _ = syscall.RawSyscall(syscall.SYS_SHUTDOWN, fd, syscall.SHUT_WR, 0) }

// clearError reads the socket's pending error, and so forgets it.
func clearError(fd uintptr) syscall.Errno {
	var pending int32
	size := uint32(unsafe.Sizeof(pending))
	_, _, errno := syscall.RawSyscall6(syscall.SYS_GETSOCKOPT, fd, syscall.SOL_SOCKET, syscall.SO_ERROR,
		uintptr(unsafe.Pointer(&pending)), uintptr(unsafe.Pointer(&size)), 0)
	return errno
}

// setOption ignores errors: a probe works without any of its options.
func setOption(fd, level, option uintptr, value int32) {
	_, _, _ = syscall.RawSyscall6(syscall.SYS_SETSOCKOPT, fd, level, option, uintptr(unsafe.Pointer(&value)), unsafe.Sizeof(value), 0)
}

// skipTimeWait makes the kernel forget a closed socket, with a reset, as soon as
// the peer has acknowledged its FIN. By then the peer has a clean end of file
// to read. Otherwise each probe would hold a port and a conntrack entry for a minute.
func skipTimeWait(fd uintptr) { setOption(fd, syscall.IPPROTO_TCP, syscall.TCP_LINGER2, -1) }
