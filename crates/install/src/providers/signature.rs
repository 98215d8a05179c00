//! Checks the OpenPGP signature on a release's list of checksums.

use pgp::composed::{Deserializable, DetachedSignature, SignedPublicKey};
use pgp::types::KeyDetails;
use serde::Deserialize;

use crate::error::{Error, Result, failed};

#[derive(Deserialize)]
pub struct SigningKey {
    ascii_armor: String,
}

/// Gives the ID of the key that signed `document`. A key that has since expired still counts, as it does for the
/// peers: old releases are never signed again.
pub fn verify(document: &[u8], signature: &[u8], keys: &[SigningKey]) -> Result<String> {
    let (signature, _) = DetachedSignature::from_reader_single(signature)
        .map_err(|error| Error::wrap("the release's signature cannot be read", error))?;
    let rings = keys.iter().filter_map(|key| SignedPublicKey::from_string_many(&key.ascii_armor).ok());
    let signer = rings.flat_map(|(ring, _)| ring.map_while(Result::ok)).find(|key| {
        let mut subkeys = key.public_subkeys.iter();
        key.details.revocation_signatures.is_empty()
            && (signature.verify(key, document).is_ok() || subkeys.any(|sub| signature.verify(sub, document).is_ok()))
    });
    let signer = signer.ok_or_else(|| {
        failed!("the signature on the release's checksums was not made by any key that the registry lists for it")
    })?;
    Ok(hex::encode_upper(signer.legacy_key_id()))
}

#[cfg(test)]
mod tests {
    use super::*;

    const KEY: &str = "-----BEGIN PGP PUBLIC KEY BLOCK-----

mDMEazkfsBYJKwYBBAHaRw8BAQdAU/Md5Jv2FOKQIf8FJrDls7Gm2iHchEylRX3r
NPlJTaa0F1Rlc3QgPHRlc3RAZXhhbXBsZS5jb20+iJAEExYIADgWIQQ0XivPr3pJ
HdJ954ycI/XiPKpoowUCazkfsAIbAwULCQgHAgYVCgkICwIEFgIDAQIeAQIXgAAK
CRCcI/XiPKpoo0M+AP9HcjoEpc3AV5iO5C5nyiPd7050bmWlMPdMM3lbdlWylQD9
FN2x72mAbzg10yMZH/4PXVRXr3UR6Z7sM45Gv2zdmQY=
=KGDu
-----END PGP PUBLIC KEY BLOCK-----";

    /// By GnuPG, of "sums\n".
    const SIGNATURE: &str = "-----BEGIN PGP SIGNATURE-----

iHUEABYIAB0WIQQ0XivPr3pJHdJ954ycI/XiPKpoowUCazkfsAAKCRCcI/XiPKpo
o7sjAQCqGv85K+/5jmTyZRZZMCOPrSO/lRoFllpfZ4MlTcD7DQEArFEMoJxfY1iK
ApXXjLtCTtrWtwaEEwt6R86H/U5eaw8=
=2fFe
-----END PGP SIGNATURE-----";

    #[test]
    fn only_the_signed_text_with_a_listed_key_passes() {
        let keys = ["not a key", KEY].map(|text| SigningKey { ascii_armor: text.into() });
        assert_eq!(verify(b"sums\n", SIGNATURE.as_bytes(), &keys).unwrap(), "9C23F5E23CAA68A3");
        assert!(verify(b"other sums\n", SIGNATURE.as_bytes(), &keys).is_err());
        assert!(verify(b"sums\n", SIGNATURE.as_bytes(), &keys[..1]).is_err());
        assert!(verify(b"sums\n", b"", &keys).is_err());
    }
}
