package wire

// MySQLSyntaxError is the number of ER_PARSE_ERROR.
const MySQLSyntaxError = 1064

// JudgeMySQLError returns ErrLoginRefused for an error that is about the prober's account or
// its statement. Any error that is not listed is about the server.
func JudgeMySQLError(number uint16) error {
	switch number {
	case 1040, 1203, 1226: // too many connections: in all, of any user, of this account
		return ErrAtLimit
	case 1129:
		return HarmlessError("the server has blocked the prober's host")
	case 1130:
		return HarmlessError("the server has no account for the prober's host")
	case 1044, 1045, 1698, 3879, 6126, 6127, // access denied
		1042, 1043, 1251, 1275, 1524, 3159, 4055, // the host's name, the handshake, the plugin, or no TLS
		1820, 1862, // the password has expired
		3118, 3955, 4150, 4151, // the account is locked, in MySQL and in MariaDB
		1184, 3164, 6444, // init_connect, an audit rule or the firewall turns it away
		1142, 1143, 1227, 1370, // it lacks a privilege
		1046, MySQLSyntaxError, 1146, 1148, 1193, 1235: // the server does not know the statement, or a name in it
		return ErrLoginRefused
	case 1047, 1053, 3032, 6400, 6401: // Galera is not ready, a shutdown, and three forms of offline_mode
		return notServing("the server is shutting down, offline or not ready")
	case 1041:
		return notServing("the server is out of resources")
	case 9001: // ProxySQL has no server for a query.
		return notServing("the proxy cannot reach its database")
	default:
		return notServing("the server answered with an error")
	}
}
