from tests.methods.networks.plain_amamnet import PlainAMamNet as PlainAMamNet
