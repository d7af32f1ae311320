import { groupBy, sumBy } from 'lodash-es';

const orders = [{ city: 'Oslo', total: 3 }, { city: 'Lima', total: 4 }, { city: 'Oslo', total: 5 }];
console.log(groupBy(orders, 'city'), sumBy(orders, 'total'));
