//! Parses the handshake line of a provider.

use crate::grpc::Address;
use crate::wire::Protocol;

/// The protocol and address on which a provider listens.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Endpoint {
    pub(crate) protocol: Protocol,
    pub(crate) address: Address,
}

/// Reads `1|protocol|network|address|grpc|certificate`.
pub(crate) fn parse_handshake(line: &str) -> Result<Endpoint, String> {
    let fields: Vec<&str> = line.split('|').collect();
    let ["1", version, network, address, ref rest @ ..] = fields[..] else {
        return Err(match line {
            "" => "it did not announce an address".into(),
            _ => format!("it printed {line:?} where a provider announces its address"),
        });
    };
    let protocol = version.parse().ok().and_then(Protocol::from_number).filter(|_| rest.first() == Some(&"grpc"));
    Ok(Endpoint {
        protocol: protocol.ok_or(format!("it speaks plugin protocol {version}, not 5 or 6 over gRPC"))?,
        address: Address::new(network, address).ok_or(format!("it listens on the unknown network {network:?}"))?,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_handshake_names_the_protocol_and_the_socket() {
        let endpoint = Endpoint { protocol: Protocol::V6, address: Address::Unix("/a b/plugin1".into()) };
        assert_eq!(parse_handshake("1|6|unix|/a b/plugin1|grpc|"), Ok(endpoint));
        assert!(parse_handshake("1|4|unix|/s|netrpc").unwrap_err().contains("protocol 4"));
        assert!(parse_handshake("usage: x").unwrap_err().contains("usage: x"));
    }
}
